#include "ops/nn/losses.h"

#include "ops/activations.h"
#include "ops/nn/layer_builder.h"
#include "ops/normalization.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice {
namespace {

constexpr Attr<double> kDeltaAttr("delta");

TensorType InferLoss(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the predictions");
  RequireSameDType(op.inputs);
  if (op[1].shape.rank() != 0) nn::RequireSameShape(op[0], "the predictions", op[1], "the targets");
  if (op.Has(kDeltaAttr)) nn::RequirePositiveNumber(op.Get(kDeltaAttr), "delta");
  return op[0];
}

const OpDef& RegisterLoss(const char* name, Value (*expand)(const Expansion&),
                          AttributeSpecs attributes = {}) {
  return RegisterComposite(name, std::move(attributes), InferLoss, expand);
}

const OpDef& kSquaredError =
    RegisterLoss("SquaredError", [](const Expansion& op) { return Square(op[0] - op[1]); });

const OpDef& kAbsoluteError =
    RegisterLoss("AbsoluteError", [](const Expansion& op) { return Abs(op[0] - op[1]); });

const OpDef& kHuber = RegisterLoss("Huber",
                                   [](const Expansion& op) {
                                     const double delta = op.Get(kDeltaAttr);
                                     const Value error = op[0] - op[1];
                                     return Where(Abs(error) <= delta, 0.5 * Square(error),
                                                  delta * (Abs(error) - (delta / 2)));
                                   },
                                   {kDeltaAttr});

// `Relu` and `Abs` would give the wrong gradient at zero, where new weights often put a logit.
const OpDef& kSigmoidCrossEntropy = RegisterLoss("SigmoidCrossEntropy", [](const Expansion& op) {
  const Value is_positive = op[0] >= 0;
  return (op[0] * Where(is_positive, 1 - op[1], -op[1])) +
         Log1p(Exp(Where(is_positive, -op[0], op[0])));
});

const OpDef& kHinge =
    RegisterLoss("Hinge", [](const Expansion& op) { return Relu(1 - (op[0] * op[1])); });

const OpDef& kKlTerms = RegisterLoss("KlDivergence", [](const Expansion& op) {
  const Value is_absent = Equal(op[1], 0);
  return op[1] * (Log(Where(is_absent, 1, op[1])) - Where(is_absent, 0, LogSoftmax(op[0])));
});

Value Penalty(std::string_view stem, decltype(Abs)* measure, const VariableList& list,
              double weight, Location location) {
  std::vector<Value> values;
  for (const Variable& variable : list.variables()) values.push_back(variable.Read(location));
  return nn::BuildLayer({stem}, values, location, [&](nn::LayerBuilder&) {
    nn::RequireNotNegative(weight, "the weight of a penalty");
    Value total;
    for (const Value value : values) {
      RequireDType(value.type(), Accepts::kFloats, "`" + value.name() + "`");
      const Value term = Sum(measure(value, location), {}, kDropDims, location);
      total = total.node() != nullptr ? Add(total, term, location) : term;
    }
    return Mul(total, weight, location);
  });
}

}  // namespace

Value SquaredError(Value predictions, const Operand& targets, Location location) {
  return Apply(kSquaredError, {predictions, targets}, {}, location);
}

Value AbsoluteError(Value predictions, const Operand& targets, Location location) {
  return Apply(kAbsoluteError, {predictions, targets}, {}, location);
}

Value Huber(Value predictions, const Operand& targets, double delta, Location location) {
  return Apply(kHuber, {predictions, targets}, {{kDeltaAttr, delta}}, location);
}

Value SigmoidCrossEntropy(Value logits, const Operand& targets, Location location) {
  return Apply(kSigmoidCrossEntropy, {logits, targets}, {}, location);
}

Value Hinge(Value scores, const Operand& targets, Location location) {
  return Apply(kHinge, {scores, targets}, {}, location);
}

Value KlDivergence(Value logits, const Operand& targets, Location location) {
  return Sum(Apply(kKlTerms, {logits, targets}, {}, location), -1, kDropDims, location);
}

Value MeanSquaredError(Value predictions, const Operand& targets, Location location) {
  return Mean(SquaredError(predictions, targets, location), {}, kDropDims, location);
}

Value MeanAbsoluteError(Value predictions, const Operand& targets, Location location) {
  return Mean(AbsoluteError(predictions, targets, location), {}, kDropDims, location);
}

Value L1Penalty(const VariableList& variables, double weight, Location location) {
  return Penalty("l1_penalty", Abs, variables, weight, location);
}

Value L2Penalty(const VariableList& variables, double weight, Location location) {
  return Penalty("l2_penalty", Square, variables, weight, location);
}

}  // namespace sluice
