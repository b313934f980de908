#include "ops/nn/schedules.h"

#include <algorithm>
#include <numbers>

#include "frontend/node_store.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kStepsAttr("steps");
constexpr Attr<double> kRateAttr("rate");
constexpr Attr<double> kFinalRateAttr("final_rate", 0.0);
constexpr Attr<int64_t> kWarmupStepsAttr("warmup_steps", 0);
constexpr Attr<double> kFactorAttr("factor", 1.0);
constexpr Attr<double> kPowerAttr("power", 1.0);
constexpr Attr<bool> kStaircaseAttr("staircase");
constexpr Attr<Dims> kBoundariesAttr("boundaries");
constexpr Attr<std::vector<double>> kRatesAttr("rates");

constexpr const char* kGlobalStepName = "global_step";

// `rate` is given the step as an f64.
const OpDef& RegisterSchedule(const char* name, AttributeSpecs attributes,
                              void (*check)(const Inference&),
                              Value (*rate)(const Expansion&, Value step)) {
  return RegisterComposite(
      name, std::move(attributes),
      [=](const Inference& op) {
        RequireDType(op[0], Accepts::kIntegers, "the step");
        check(op);
        return TensorType{kF64, op[0].shape};
      },
      [=](const Expansion& op) { return rate(op, Cast(op[0], kF64)); });
}

void CheckDecay(const Inference& op) {
  nn::RequirePositive(op.Get(kStepsAttr), "the number of steps");
  nn::RequireNotNegative(op.Get(kRateAttr), "the learning rate");
  nn::RequireNotNegative(op.Get(kFinalRateAttr), "the final rate");
  nn::RequireNotNegative(op.Get(kWarmupStepsAttr), "the warm-up");
  nn::RequirePositiveNumber(op.Get(kFactorAttr), "the factor");
  nn::RequirePositiveNumber(op.Get(kPowerAttr), "the power");
}

const OpDef& kExponential = RegisterSchedule(
    "ExponentialDecay", {kFactorAttr, kRateAttr, kStaircaseAttr, kStepsAttr}, CheckDecay,
    [](const Expansion& op, Value step) {
      const int64_t steps = op.Get(kStepsAttr);
      const Value periods =
          op.Get(kStaircaseAttr) ? Cast(Cast(op[0], kI64) / steps, kF64) : step / steps;
      return op.Get(kRateAttr) * Pow(op.Get(kFactorAttr), periods);
    });

// `remaining` falls from 1 to 0 as its argument rises from 0 to 1.
Value WarmUpAndDecay(const Expansion& op, Value step,
                     const std::function<Value(Value)>& remaining) {
  const double rate = op.Get(kRateAttr);
  const double final_rate = op.Get(kFinalRateAttr);
  const int64_t warmup = op.Get(kWarmupStepsAttr);
  const Value progress = Clip((step - warmup) / op.Get(kStepsAttr), 0, 1);
  const Value decayed = final_rate + ((rate - final_rate) * remaining(progress));
  return warmup > 0 ? Where(step < warmup, rate * step / warmup, decayed) : decayed;
}

const OpDef& kCosine = RegisterSchedule(
    "CosineDecay", {kFinalRateAttr, kRateAttr, kStepsAttr, kWarmupStepsAttr}, CheckDecay,
    [](const Expansion& op, Value step) {
      return WarmUpAndDecay(
          op, step, [](Value progress) { return (1 + Cos(std::numbers::pi * progress)) / 2; });
    });

const OpDef& kPolynomial = RegisterSchedule(
    "PolynomialDecay", {kFinalRateAttr, kPowerAttr, kRateAttr, kStepsAttr, kWarmupStepsAttr},
    CheckDecay, [](const Expansion& op, Value step) {
      return WarmUpAndDecay(op, step,
                            [&](Value progress) { return Pow(1 - progress, op.Get(kPowerAttr)); });
    });

void CheckPieces(const Inference& op) {
  const auto& boundaries = op.Get(kBoundariesAttr);
  const auto& rates = op.Get(kRatesAttr);
  if (rates.size() != boundaries.size() + 1) {
    Fail("invalid-argument", "the boundaries %s take %s, not %d", ToString(boundaries),
         CountOf(std::ssize(boundaries) + 1, "rate"), rates.size());
  }
  if (std::ranges::adjacent_find(boundaries, std::greater_equal()) != boundaries.end())
    Fail("invalid-argument", "the boundaries %s must rise", ToString(boundaries));
  for (const double rate : rates) nn::RequireNotNegative(rate, "a learning rate");
}

const OpDef& kPiecewise = RegisterSchedule("PiecewiseConstant", {kBoundariesAttr, kRatesAttr},
                                           CheckPieces, [](const Expansion& op, Value step) {
                                             const auto& boundaries = op.Get(kBoundariesAttr);
                                             const auto& rates = op.Get(kRatesAttr);
                                             Value rate = primitive::Filled(step, rates[0]);
                                             for (size_t i = 0; i < boundaries.size(); ++i)
                                               rate =
                                                   Where(step > boundaries[i], rates[i + 1], rate);
                                             return rate;
                                           });

Schedule ScheduleOf(const OpDef& op, Attributes attributes, Location location) {
  return [op = &op, attributes = std::move(attributes), location](Value step) {
    return Apply(*op, {step}, attributes, location);
  };
}

Attributes DecayAttributes(double rate, int64_t steps, DecayOptions options) {
  return {{kRateAttr, rate},
          {kStepsAttr, steps},
          {kWarmupStepsAttr, options.warmup_steps},
          {kFinalRateAttr, options.final_rate}};
}

}  // namespace

Variable GlobalStep(const Graph& graph, Location location) {
  const ContextChange outside(NodeStore::Of(graph), [](BuildContext& context) { context = {}; });
  const Node* node = NodeStore::Of(graph).Find(kGlobalStepName);
  if (node == nullptr)
    return Graph(graph).Variable(kGlobalStepName, Tensor(int64_t{0}), {}, location);
  if (node->op->role == Role::kVariable && node->types[0] == TensorType{kI64, {}})
    return Variable(node);
  const Error error(Diagnostic{.code = "duplicate-name",
                               .message = "`global_step` is taken by something other than an i64 "
                                          "scalar variable",
                               .subjects = {SubjectOf(*node, "has the name")}});
  return Graph(graph).Variable(kGlobalStepName,
                               nn::Refusal(graph, kGlobalStepName, error, location), {}, location);
}

Schedule ExponentialDecay(double rate, int64_t steps, double factor, Staircase staircase,
                          Location location) {
  return ScheduleOf(kExponential,
                    {{kRateAttr, rate},
                     {kStepsAttr, steps},
                     {kFactorAttr, factor},
                     {kStaircaseAttr, staircase == kStaircase}},
                    location);
}

Schedule CosineDecay(double rate, int64_t steps, DecayOptions options, Location location) {
  return ScheduleOf(kCosine, DecayAttributes(rate, steps, options), location);
}

Schedule PolynomialDecay(double rate, int64_t steps, double power, DecayOptions options,
                         Location location) {
  Attributes attributes = DecayAttributes(rate, steps, options);
  attributes.Set(kPowerAttr, power);
  return ScheduleOf(kPolynomial, std::move(attributes), location);
}

Schedule PiecewiseConstant(Dims boundaries, std::vector<double> rates, Location location) {
  return ScheduleOf(kPiecewise,
                    {{kBoundariesAttr, std::move(boundaries)}, {kRatesAttr, std::move(rates)}},
                    location);
}

}  // namespace sluice
