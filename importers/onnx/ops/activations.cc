#include "importers/onnx/ops/activations.h"

#include <array>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/activations.h"
#include "ops/indexing.h"
#include "ops/normalization.h"
#include "ops/primitives/precision.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

Value HardSigmoid(Value x, double alpha, double beta) { return Clip((alpha * x) + beta, 0, 1); }
Value ScaledElu(Value x, double alpha, double) { return Where(x > 0, x, alpha * Expm1(x)); }

constexpr auto kActivations = std::to_array<Activation>({
    {"Relu", [](Value x, double, double) { return Relu(x); }},
    {"Sigmoid", [](Value x, double, double) { return Sigmoid(x); }},
    {"Tanh", [](Value x, double, double) { return Tanh(x); }},
    {"Softplus", [](Value x, double, double) { return Softplus(x); }},
    {"Softsign", [](Value x, double, double) { return Softsign(x); }},
    {"Elu", ScaledElu, 1, 1},
    {"LeakyRelu", [](Value x, double alpha, double) { return LeakyRelu(x, alpha); }, 1, 0.01},
    {"ThresholdedRelu", [](Value x, double alpha, double) { return Where(x > alpha, x, 0); }, 1, 1},
    {"HardSigmoid", HardSigmoid, 2, 0.2, 0.5},
    {"Affine", [](Value x, double alpha, double beta) { return (alpha * x) + beta; }, 2, 1, 0},
    {"ScaledTanh", [](Value x, double alpha, double beta) { return alpha * Tanh(beta * x); }, 2, 1,
     1},
});

auto Named(const char* name) {
  return [activation = ActivationCalled(name)](const Invocation& op) {
    return activation.function(op[0], op.Float("alpha", activation.alpha),
                               op.Float("beta", activation.beta));
  };
}

auto Smooth(Value (*function)(const Invocation&, Value)) {
  return [=](const Invocation& op) {
    RequireDType(op[0].type(), Accepts::kFloats);
    return InAtLeastF32(op[0], [&](Value x) { return function(op, x); });
  };
}

Value SeluOf(const Invocation& op, Value x) {
  return op.Float("gamma", 1.0507009873554805) *
         ScaledElu(x, op.Float("alpha", 1.6732632423543772), 0);
}

Value CeluOf(const Invocation& op, Value x) {
  const double alpha = op.Float("alpha", 1);
  return Where(x > 0, x, alpha * Expm1(x / alpha));
}

Value GeluOf(const Invocation& op, Value x) {
  if (op.Choice("approximate", {"none", "tanh"}) == "none") return Gelu(x);
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
  return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + (0.044715 * x * x * x)));
}

Value SwishOf(const Invocation& op, Value x) { return x * Sigmoid(x * op.Float("alpha", 1)); }

auto Gated(Value (*gate)(const Invocation&, Value)) {
  return [=](const Invocation& op) {
    RequireDType(op[0].type(), Accepts::kFloats);
    const Value linear = AtLeastF32(OfSizes(op[1], SizesOf(op[0]), "`B`"));
    return InAtLeastF32(op[0], [&](Value x) { return gate(op, x) * linear; });
  };
}

Value ExpandPRelu(const Invocation& op) {
  // Before opset 7, a vector of slopes had one for each channel.
  const bool by_channel = op.opset() < 7 && op[1].rank() == 1 && op[0].rank() > 1;
  const Value slope = by_channel ? AlignedAt(op[1], 1, op[0].rank()) : op[1];
  return Where(op[0] < 0, op[0] * slope, op[0]);
}

Value ExpandShrink(const Invocation& op) {
  const Value x = Widened(op[0]);
  const double bias = op.Float("bias", 0);
  const double threshold = op.Float("lambd", 0.5);
  return As(Where(x < -threshold, x + bias, Where(x > threshold, x - bias, 0)), op[0].dtype());
}

Value Hardmax(Value x, int64_t axis, Location) {
  if (SizeAt(x, axis) == 0) return x;
  const Value positions = AlongAxis(Positions(x, axis), axis, x.rank());
  return Cast(Equal(positions, ExpandDims(ArgMax(x, axis), axis)), x.dtype());
}

// Before opset 13, these took all the axes from `axis` on as one.
auto OverAnAxis(Value (*function)(Value, int64_t, Location)) {
  return [=](const Invocation& op) {
    const int rank = op[0].rank();
    const int axis = op.Axis(op.opset() < 13 ? 1 : -1, rank);
    if (op.opset() >= 13 || axis == rank - 1) return function(op[0], axis, {});
    return Reshape(function(AsMatrix(op[0], axis), 1, {}), SizesOf(op[0]));
  };
}

const bool kRegistered = RegisterOnnxOps({
    {"Relu", 1, "T -> T", "", Named("Relu")},
    {"Sigmoid", 1, "T -> T", "", Named("Sigmoid")},
    {"Tanh", 1, "T -> T", "", Named("Tanh")},
    {"Softplus", 1, "T -> T", "", Named("Softplus")},
    {"Softsign", 1, "T -> T", "", Named("Softsign")},
    {"Elu", 1, "T -> T", "alpha", Named("Elu")},
    {"LeakyRelu", 1, "T -> T", "alpha", Named("LeakyRelu")},
    {"ThresholdedRelu", 10, "T -> T", "alpha", Named("ThresholdedRelu")},
    {"HardSigmoid", 1, "T -> T", "alpha beta", Named("HardSigmoid")},

    {"Selu", 6, "T -> T", "alpha gamma", Smooth(SeluOf)},
    {"Celu", 12, "T -> T", "alpha", Smooth(CeluOf)},
    {"Gelu", 20, "T -> T", "approximate", Smooth(GeluOf)},
    {"HardSwish", 14, "T -> T", "",
     Smooth([](const Invocation&, Value x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); })},
    {"Mish", 18, "T -> T", "",
     Smooth([](const Invocation&, Value x) { return x * Tanh(Softplus(x)); })},
    {"Swish", 24, "T -> T", "alpha", Smooth(SwishOf)},
    {"SwiGLU", 28, "T, T -> T", "alpha", Gated(SwishOf)},
    {"GeGLU", 29, "T, T -> T", "approximate", Gated(GeluOf)},
    {"PRelu", 1, "T, T -> T", "", ExpandPRelu},
    {"Shrink", 9, "T -> T", "bias lambd", ExpandShrink},

    {"Softmax", 1, "T -> T", "axis", OverAnAxis(Softmax)},
    {"LogSoftmax", 1, "T -> T", "axis", OverAnAxis(LogSoftmax)},
    {"Hardmax", 1, "T -> T", "axis", OverAnAxis(Hardmax)},
});

}  // namespace

Activation ActivationCalled(std::string_view name) {
  for (const Activation& activation : kActivations) {
    if (absl::EqualsIgnoreCase(activation.name, std::string(name))) return activation;
  }
  FailAsUnsupported("activations", name);
}

}  // namespace sluice::onnx
