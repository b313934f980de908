#include "ops/nn/schedules.h"

#include <algorithm>
#include <numbers>

#include "frontend/node_store.h"
#include "ops/math.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/primitives.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

constexpr const char* kGlobalStepName = "global_step";

// `rate` is given the step as an f64.
const OpDef& RegisterSchedule(const char* name, void (*check)(const Inference&),
                              Value (*rate)(const Expansion&, Value step)) {
  return RegisterOp({.name = name,
                     .infer =
                         [=](const Inference& op) {
                           RequireDType(op[0], Accepts::kIntegers, "the step");
                           check(op);
                           return TensorType{kF64, op[0].shape};
                         },
                     .expand = [=](const Expansion& op) { return rate(op, Cast(op[0], kF64)); }});
}

void CheckDecay(const Inference& op) {
  nn::RequirePositive(op.Get<int64_t>("steps"), "the number of steps");
  nn::RequireNotNegative(op.Get<double>("rate"), "the learning rate");
  nn::RequireNotNegative(op.attributes.GetOr("final_rate", 0.0), "the final rate");
  nn::RequireNotNegative(op.attributes.GetOr<int64_t>("warmup_steps", 0), "the warm-up");
  nn::RequirePositiveNumber(op.attributes.GetOr("factor", 1.0), "the factor");
  nn::RequirePositiveNumber(op.attributes.GetOr("power", 1.0), "the power");
}

const OpDef& kExponential =
    RegisterSchedule("ExponentialDecay", CheckDecay, [](const Expansion& op, Value step) {
      const int64_t steps = op.Get<int64_t>("steps");
      const Value periods =
          op.Get<bool>("staircase") ? Cast(Cast(op[0], kI64) / steps, kF64) : step / steps;
      return op.Get<double>("rate") * Pow(op.Get<double>("factor"), periods);
    });

// `remaining` falls from 1 to 0 as its argument rises from 0 to 1.
Value WarmUpAndDecay(const Expansion& op, Value step,
                     const std::function<Value(Value)>& remaining) {
  const double rate = op.Get<double>("rate");
  const double final_rate = op.Get<double>("final_rate");
  const int64_t warmup = op.Get<int64_t>("warmup_steps");
  const Value progress = Clip((step - warmup) / op.Get<int64_t>("steps"), 0, 1);
  const Value decayed = final_rate + ((rate - final_rate) * remaining(progress));
  return warmup > 0 ? Where(step < warmup, rate * step / warmup, decayed) : decayed;
}

const OpDef& kCosine =
    RegisterSchedule("CosineDecay", CheckDecay, [](const Expansion& op, Value step) {
      return WarmUpAndDecay(
          op, step, [](Value progress) { return (1 + Cos(std::numbers::pi * progress)) / 2; });
    });

const OpDef& kPolynomial =
    RegisterSchedule("PolynomialDecay", CheckDecay, [](const Expansion& op, Value step) {
      return WarmUpAndDecay(
          op, step, [&](Value progress) { return Pow(1 - progress, op.Get<double>("power")); });
    });

void CheckPieces(const Inference& op) {
  const auto& boundaries = op.Get<Dims>("boundaries");
  const auto& rates = op.Get<std::vector<double>>("rates");
  if (rates.size() != boundaries.size() + 1) {
    Fail("invalid-argument", "the boundaries %s take %s, not %d", ToString(boundaries),
         CountOf(std::ssize(boundaries) + 1, "rate"), rates.size());
  }
  if (std::ranges::adjacent_find(boundaries, std::greater_equal()) != boundaries.end())
    Fail("invalid-argument", "the boundaries %s must rise", ToString(boundaries));
  for (const double rate : rates) nn::RequireNotNegative(rate, "a learning rate");
}

const OpDef& kPiecewise =
    RegisterSchedule("PiecewiseConstant", CheckPieces, [](const Expansion& op, Value step) {
      const auto& boundaries = op.Get<Dims>("boundaries");
      const auto& rates = op.Get<std::vector<double>>("rates");
      Value rate = primitive::Filled(step, rates[0]);
      for (size_t i = 0; i < boundaries.size(); ++i)
        rate = Where(step > boundaries[i], rates[i + 1], rate);
      return rate;
    });

Schedule ScheduleOf(const OpDef& op, Attributes attributes, Location location) {
  return [op = &op, attributes = std::move(attributes), location](Value step) {
    return Apply(*op, {step}, attributes, location);
  };
}

Attributes DecayAttributes(double rate, int64_t steps, DecayOptions options) {
  return {{"rate", rate},
          {"steps", steps},
          {"warmup_steps", options.warmup_steps},
          {"final_rate", options.final_rate}};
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
                    {{"rate", rate},
                     {"steps", steps},
                     {"factor", factor},
                     {"staircase", staircase == kStaircase}},
                    location);
}

Schedule CosineDecay(double rate, int64_t steps, DecayOptions options, Location location) {
  return ScheduleOf(kCosine, DecayAttributes(rate, steps, options), location);
}

Schedule PolynomialDecay(double rate, int64_t steps, double power, DecayOptions options,
                         Location location) {
  Attributes attributes = DecayAttributes(rate, steps, options);
  attributes.Set("power", power);
  return ScheduleOf(kPolynomial, std::move(attributes), location);
}

Schedule PiecewiseConstant(Dims boundaries, std::vector<double> rates, Location location) {
  return ScheduleOf(kPiecewise,
                    {{"boundaries", std::move(boundaries)}, {"rates", std::move(rates)}}, location);
}

}  // namespace sluice
