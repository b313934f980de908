// The formulas of the optimisers. minimize.cc builds a step around them.

#include "ops/adam.h"
#include "ops/autodiff/sparse_rows.h"
#include "ops/nn/layer_builder.h"
#include "ops/nn/optimizers.h"
#include "ops/nn/update_rule.h"
#include "ops/primitives/math.h"

namespace sluice {
namespace {

constexpr Attr<double> kMomentumAttr("momentum");
constexpr Attr<double> kEpsilonAttr("epsilon");
constexpr Attr<double> kRhoAttr("rho");
constexpr Attr<double> kBeta1Attr("beta1");
constexpr Attr<double> kBeta2Attr("beta2");
constexpr Attr<bool> kNesterovAttr("nesterov");
constexpr Attr<bool> kCenteredAttr("centered");

constexpr size_t kFirstSlot = 3;

// A formula changes `weights` and `slots`. Its values all have one type.
struct Update {
  const Attributes& settings;
  Value weights;
  Value gradient;
  Value rate;
  std::vector<Value> slots;
  Value corrected_rate;

  double operator[](const Attr<double>& setting) const { return settings.Get(setting); }

  // A saved graph may give a formula too few.
  Value& slot(size_t index) {
    if (index >= slots.size()) Fail("invalid-node", "the update has too few slots");
    return slots[index];
  }
};

// Whether a formula changes nothing where the gradient is zero, so that those rows can be skipped.
enum Rows : bool { kEveryRow, kRowsWithGradient };

const OpDef& RegisterUpdate(const char* name, AttributeSpecs attributes, Rows rows,
                            void (*formula)(Update&)) {
  const auto infer = [](const Inference& op) {
    Types types = op[0];
    for (int64_t i = 0; i < op.Get(nn::kSlotsAttr); ++i) types.push_back(op[kFirstSlot + i]);
    return types;
  };
  const auto expand = [=](const Expansion& op) {
    const double decay = op.attributes.Get(nn::kWeightDecayAttr);
    const std::optional<autodiff::SparseRows> sparse =
        rows == kRowsWithGradient && decay == 0 ? autodiff::AsRows(op[1]) : std::nullopt;
    const DType wide = nn::UpdateDType(op[0].dtype());
    const auto take = [&](Value whole) { return Cast(sparse ? sparse->Pick(whole) : whole, wide); };
    const auto put = [&](Value whole, Value part) {
      part = Cast(part, whole.dtype());
      return sparse ? sparse->Put(whole, part) : part;
    };
    Update update = {.settings = op.attributes,
                     .weights = take(op[0]),
                     .gradient = Cast(sparse ? sparse->values : op[1], wide),
                     .rate = Cast(op[2], wide)};
    const size_t end_of_slots = kFirstSlot + op.Get(nn::kSlotsAttr);
    for (size_t i = kFirstSlot; i < end_of_slots; ++i) update.slots.push_back(take(op[i]));
    if (op.inputs.size() > end_of_slots) update.corrected_rate = Cast(op[end_of_slots], wide);
    if (decay > 0) update.weights -= update.weights * (update.rate * decay);
    formula(update);
    Values results = put(op[0], update.weights);
    for (size_t i = kFirstSlot; i < end_of_slots; ++i)
      results.push_back(put(op[i], update.slots[i - kFirstSlot]));
    return results;
  };
  attributes.insert(attributes.end(), {nn::kSlotsAttr, nn::kWeightDecayAttr});
  return RegisterComposite(name, std::move(attributes), infer, expand);
}

Value& Average(Value& average, Value latest, double kept) {
  return average = MovingAverage(average, latest, kept);
}

const OpDef& kSgd = RegisterUpdate("SgdUpdate", {}, kRowsWithGradient, [](Update& update) {
  update.weights -= update.rate * update.gradient;
});

const OpDef& kMomentum =
    RegisterUpdate("MomentumUpdate", {kMomentumAttr, kNesterovAttr}, kEveryRow, [](Update& update) {
      const Value step = update.rate * update.gradient;
      const Value velocity = update.slot(0) = (update.slot(0) * update[kMomentumAttr]) - step;
      update.weights +=
          update.settings.Get(kNesterovAttr) ? (velocity * update[kMomentumAttr]) - step : velocity;
    });

const OpDef& kAdagrad =
    RegisterUpdate("AdagradUpdate", {kEpsilonAttr}, kRowsWithGradient, [](Update& update) {
      update.slot(0) += Square(update.gradient);
      update.weights -= update.rate * update.gradient / Sqrt(update.slot(0) + update[kEpsilonAttr]);
    });

const OpDef& kRmsProp = RegisterUpdate(
    "RmsPropUpdate", {kCenteredAttr, kEpsilonAttr, kMomentumAttr, kRhoAttr}, kEveryRow,
    [](Update& update) {
      Value spread = Average(update.slot(0), Square(update.gradient), update[kRhoAttr]);
      if (update.settings.Get(kCenteredAttr)) {
        // Rounding can take the difference below zero when the gradient is steady.
        spread =
            Maximum(spread - Square(Average(update.slot(1), update.gradient, update[kRhoAttr])), 0);
      }
      Value step = update.rate * update.gradient / Sqrt(spread + update[kEpsilonAttr]);
      if (update[kMomentumAttr] > 0)
        step = update.slots.back() = (update.slots.back() * update[kMomentumAttr]) + step;
      update.weights -= step;
    });

const OpDef& kAdam = RegisterUpdate(
    "AdamUpdate", {kBeta1Attr, kBeta2Attr, kEpsilonAttr}, kEveryRow, [](Update& update) {
      if (update.corrected_rate.empty()) Fail("invalid-node", "the update has no corrected rate");
      const AdamState next = AdamStep({update.weights, update.slot(0), update.slot(1)},
                                      update.gradient, update.corrected_rate, update[kBeta1Attr],
                                      update[kBeta2Attr], update[kEpsilonAttr]);
      std::tie(update.weights, update.slot(0), update.slot(1)) =
          std::tie(next.weights, next.mean, next.square);
    });

const OpDef& kAdamRate = RegisterComposite(
    "AdamRate", {kBeta1Attr, kBeta2Attr, kEpsilonAttr, nn::kWeightDecayAttr},
    [](const Inference& op) { return op[0]; },
    [](const Expansion& op) {
      const Value count = Cast(op[1], kF64);
      return AdamRate(op[0], Pow(op.Get(kBeta1Attr), count), Pow(op.Get(kBeta2Attr), count));
    });

nn::UpdateRule MomentumRule(MomentumOptions options) {
  return {.stem = "momentum",
          .op = &kMomentum,
          .attributes = {{kMomentumAttr, options.momentum}, {kNesterovAttr, options.nesterov}},
          .slots = {{"velocity"}},
          .check = [=] { nn::RequireFraction(options.momentum, "the momentum"); }};
}

nn::UpdateRule AdagradRule(AdagradOptions options) {
  const auto check = [=] {
    nn::RequireNotNegative(options.initial_accumulator, "the initial accumulator");
    nn::RequirePositiveNumber(options.epsilon, "epsilon");
  };
  return {.stem = "adagrad",
          .op = &kAdagrad,
          .attributes = {{kEpsilonAttr, options.epsilon}},
          .slots = {{"sum_of_squares", options.initial_accumulator}},
          .check = check};
}

nn::UpdateRule RmsPropRule(RMSPropOptions options) {
  const auto check = [=] {
    nn::RequireFraction(options.rho, "rho");
    nn::RequireFraction(options.momentum, "the momentum");
    nn::RequirePositiveNumber(options.epsilon, "epsilon");
  };
  nn::UpdateRule rule = {.stem = "rms_prop",
                         .op = &kRmsProp,
                         .attributes = {{kRhoAttr, options.rho},
                                        {kMomentumAttr, options.momentum},
                                        {kEpsilonAttr, options.epsilon},
                                        {kCenteredAttr, options.centered}},
                         .slots = {{"mean_square"}},
                         .check = check};
  if (options.centered) rule.slots.push_back({"mean"});
  if (options.momentum > 0) rule.slots.push_back({"velocity"});
  return rule;
}

nn::UpdateRule AdamRule(const char* stem, double weight_decay, AdamOptions options) {
  const auto check = [=] {
    nn::RequireFraction(options.beta1, "beta1");
    nn::RequireFraction(options.beta2, "beta2");
    nn::RequirePositiveNumber(options.epsilon, "epsilon");
    nn::RequireNotNegative(weight_decay, "the weight decay");
  };
  return {.stem = stem,
          .op = &kAdam,
          .attributes = {{kBeta1Attr, options.beta1},
                         {kBeta2Attr, options.beta2},
                         {kEpsilonAttr, options.epsilon},
                         {nn::kWeightDecayAttr, weight_decay}},
          .slots = {{"mean"}, {"mean_square"}},
          .check = check,
          .corrected_rate = &kAdamRate};
}

}  // namespace

SGD::SGD(LearningRate rate) : Optimizer(std::move(rate), {.stem = "sgd", .op = &kSgd}) {}

Momentum::Momentum(LearningRate rate, MomentumOptions options)
    : Optimizer(std::move(rate), MomentumRule(options)) {}

Adagrad::Adagrad(LearningRate rate, AdagradOptions options)
    : Optimizer(std::move(rate), AdagradRule(options)) {}

RMSProp::RMSProp(LearningRate rate, RMSPropOptions options)
    : Optimizer(std::move(rate), RmsPropRule(options)) {}

Adam::Adam(LearningRate rate, AdamOptions options)
    : Optimizer(std::move(rate), AdamRule("adam", 0, options)) {}

CustomOptimizer::CustomOptimizer(LearningRate rate, std::vector<OptimizerSlot> slots,
                                 std::function<void(VariableUpdate&)> rule)
    : Optimizer(std::move(rate), {.stem = "optimizer",
                                  .slots = std::move(slots),
                                  .check =
                                      [is_empty = !rule] {
                                        if (is_empty)
                                          Fail("invalid-argument",
                                               "the update rule is an empty function");
                                      },
                                  .custom = std::move(rule)}) {}

AdamW::AdamW(LearningRate rate, double weight_decay, AdamOptions options)
    : Optimizer(std::move(rate), AdamRule("adam_w", weight_decay, options)) {}

}  // namespace sluice
