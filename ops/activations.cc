#include "ops/activations.h"

#include <numbers>

#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<double> kSlopeAttr("slope");

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

const OpDef& Smooth(const char* name, Value (*function)(Value)) {
  return RegisterComposite(name, {}, Elementwise(Accepts::kFloats),
                           [=](const Expansion& op) { return InAtLeastF32(op[0], function); });
}

const OpDef& kRelu = RegisterComposite("Relu", {}, Elementwise(Accepts::kNumbers),
                                       [](const Expansion& op) { return Maximum(op[0], 0); });
const OpDef& kRelu6 = RegisterComposite("Relu6", {}, Elementwise(Accepts::kNumbers),
                                        [](const Expansion& op) { return Clip(op[0], 0, 6); });
const OpDef& kLeakyRelu = RegisterComposite(
    "LeakyRelu", {kSlopeAttr}, Elementwise(Accepts::kFloats),
    [](const Expansion& op) { return Where(op[0] > 0, op[0], op[0] * op.Get(kSlopeAttr)); });

// The side that is not taken must stay finite, or its gradient of zero would become NaN.
Value ExponentialBelowZero(Value x, double scale) {
  return Where(x > 0, x, scale * Expm1(Where(x > 0, 0, x)));
}

const OpDef& kElu = Smooth("Elu", [](Value x) { return ExponentialBelowZero(x, 1); });
const OpDef& kSelu =
    Smooth("Selu", [](Value x) { return kSeluScale * ExponentialBelowZero(x, kSeluAlpha); });
const OpDef& kGelu =
    Smooth("Gelu", [](Value x) { return 0.5 * x * (1 + Erf(x * (1 / std::numbers::sqrt2))); });
// (1 + tanh(y)) / 2 is sigmoid(2 y), which does not cancel below zero.
const OpDef& kTanhGelu = Smooth("TanhGelu", [](Value x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * Sigmoid(x * (kScale + ((kScale * 0.044715) * x * x)));
});
const OpDef& kSilu = Smooth("Silu", [](Value x) { return x * Sigmoid(x); });
// Written so that the exponential cannot overflow, and the slope at zero is a half.
const OpDef& kSoftplus =
    Smooth("Softplus", [](Value x) { return Relu(x) + Log1p(Exp(Where(x > 0, -x, x))); });
const OpDef& kSoftsign = Smooth("Softsign", [](Value x) { return x / (1 + Abs(x)); });

}  // namespace

Value LeakyRelu(Value x, double slope, Location location) {
  return Apply(kLeakyRelu, {x}, {{kSlopeAttr, slope}}, location);
}

Value Relu(Value x, Location location) { return Apply(kRelu, {x}, {}, location); }
Value Relu6(Value x, Location location) { return Apply(kRelu6, {x}, {}, location); }
Value Elu(Value x, Location location) { return Apply(kElu, {x}, {}, location); }
Value Selu(Value x, Location location) { return Apply(kSelu, {x}, {}, location); }
Value Gelu(Value x, Location location) { return Apply(kGelu, {x}, {}, location); }
Value TanhGelu(Value x, Location location) { return Apply(kTanhGelu, {x}, {}, location); }
Value Silu(Value x, Location location) { return Apply(kSilu, {x}, {}, location); }
Value Softplus(Value x, Location location) { return Apply(kSoftplus, {x}, {}, location); }
Value Softsign(Value x, Location location) { return Apply(kSoftsign, {x}, {}, location); }

}  // namespace sluice
