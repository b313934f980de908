// The element-wise composites. The rest of math.h is primitive.

#include "ops/primitives/math.h"

#include <limits>
#include <numbers>

#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

using enum Accepts;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

const OpDef& Unary(const char* name, Accepts accepted, Value (*expand)(Value),
                   std::optional<DType> result = std::nullopt) {
  return RegisterComposite(name, {}, Elementwise(accepted, result),
                           [=](const Expansion& op) { return expand(op[0]); });
}

const OpDef& Binary(const char* name, Accepts accepted, Value (*expand)(Value, Value),
                    std::optional<DType> result = std::nullopt) {
  return RegisterComposite(name, {}, Elementwise(accepted, result),
                           [=](const Expansion& op) { return expand(op[0], op[1]); });
}

Value CheckedDivisor(Value a, Value b) {
  if (IsInteger(b.dtype()) && ElementCount(SizesOf(a)) > 0) {
    primitive::Assert(primitive::AllTrue(NotEqual(b, 0)), "division-by-zero",
                      "an integer was divided by zero", {b});
  }
  return b;
}

// Whether truncating `a / b` went up, given its remainder.
Value RoundedUp(Value remainder, Value b) {
  return NotEqual(remainder, 0) & ((remainder < 0) ^ (b < 0));
}

const OpDef& kSign = Unary("Sign", kNumbers, [](Value x) {
  const Value sign = Where(x > 0, 1, x);
  return IsUnsignedInteger(x.dtype()) ? sign : Where(x < 0, -1, sign);
});
const OpDef& kSquare = Unary("Square", kNumbers, [](Value x) { return x * x; });
const OpDef& kReciprocal = Unary("Reciprocal", kFloats, [](Value x) { return 1 / x; });
const OpDef& kRsqrt = Unary("Rsqrt", kFloats, [](Value x) { return 1 / Sqrt(x); });
const OpDef& kIsNan = Unary("IsNan", kFloats, [](Value x) { return NotEqual(x, x); }, kBool);
const OpDef& kIsInf =
    Unary("IsInf", kFloats, [](Value x) { return Equal(Abs(x), kInfinity); }, kBool);
const OpDef& kIsFinite =
    Unary("IsFinite", kFloats, [](Value x) { return Abs(x) < kInfinity; }, kBool);
const OpDef& kNot =
    Unary("Not", kIntegersAndBool, [](Value x) { return x ^ Tensor(-1).Cast(x.dtype()); });

// Above this, 1 is nothing beside x * x, which may overflow.
constexpr double kLarge = 1e9;

Value InverseSinh(Value x) {
  const Value size = Abs(x);
  const Value moderate = Log1p(size + (Square(size) / (1 + Sqrt(1 + Square(size)))));
  return Sign(x) * Where(size > kLarge, Log(size) + std::numbers::ln2, moderate);
}

Value InverseCosh(Value x) {
  const Value moderate = Log1p((x - 1) + (Sqrt(x - 1) * Sqrt(x + 1)));
  return Where(x > kLarge, Log(x) + std::numbers::ln2, moderate);
}

const OpDef& kAsinh = Unary("Asinh", kFloats, [](Value x) { return InAtLeastF32(x, InverseSinh); });
const OpDef& kAcosh = Unary("Acosh", kFloats, [](Value x) { return InAtLeastF32(x, InverseCosh); });
const OpDef& kAtanh = Unary("Atanh", kFloats, [](Value x) { return (Log1p(x) - Log1p(-x)) / 2; });

const OpDef& kDiv = Binary(
    "Div", kNumbers, [](Value a, Value b) { return primitive::Div(a, CheckedDivisor(a, b)); });
const OpDef& kRem = Binary(
    "Rem", kNumbers, [](Value a, Value b) { return primitive::Rem(a, CheckedDivisor(a, b)); });
const OpDef& kFloorDiv = Binary("FloorDiv", kNumbers, [](Value a, Value b) {
  if (IsFloat(a.dtype())) return Floor(a / b);
  return (a / b) - Cast(RoundedUp(primitive::Rem(a, b), b), a.dtype());
});
const OpDef& kFloorMod = Binary("FloorMod", kNumbers, [](Value a, Value b) {
  const Value remainder = a % b;
  return Where(RoundedUp(remainder, b), remainder + b, remainder);
});
const OpDef& kGreater = Binary("Greater", kAnything, [](Value a, Value b) { return b < a; }, kBool);
const OpDef& kGreaterEqual =
    Binary("GreaterEqual", kAnything, [](Value a, Value b) { return b <= a; }, kBool);

const OpDef& kClip = RegisterComposite("Clip", {}, Elementwise(kNumbers), [](const Expansion& op) {
  return Minimum(Maximum(op[0], op[1]), op[2]);
});

}  // namespace

Value Sign(Value x, Location location) { return Apply(kSign, {x}, {}, location); }
Value Square(Value x, Location location) { return Apply(kSquare, {x}, {}, location); }
Value Reciprocal(Value x, Location location) { return Apply(kReciprocal, {x}, {}, location); }
Value Rsqrt(Value x, Location location) { return Apply(kRsqrt, {x}, {}, location); }
Value Asinh(Value x, Location location) { return Apply(kAsinh, {x}, {}, location); }
Value Acosh(Value x, Location location) { return Apply(kAcosh, {x}, {}, location); }
Value Atanh(Value x, Location location) { return Apply(kAtanh, {x}, {}, location); }
Value IsNan(Value x, Location location) { return Apply(kIsNan, {x}, {}, location); }
Value IsInf(Value x, Location location) { return Apply(kIsInf, {x}, {}, location); }
Value IsFinite(Value x, Location location) { return Apply(kIsFinite, {x}, {}, location); }
Value Not(Value x, Location location) { return Apply(kNot, {x}, {}, location); }

Value Div(Operand a, Operand b, Location location) {
  return Apply(kDiv, {std::move(a), std::move(b)}, {}, location);
}
Value Rem(Operand a, Operand b, Location location) {
  return Apply(kRem, {std::move(a), std::move(b)}, {}, location);
}
Value FloorDiv(Operand a, Operand b, Location location) {
  return Apply(kFloorDiv, {std::move(a), std::move(b)}, {}, location);
}
Value FloorMod(Operand a, Operand b, Location location) {
  return Apply(kFloorMod, {std::move(a), std::move(b)}, {}, location);
}
Value Greater(Operand a, Operand b, Location location) {
  return Apply(kGreater, {std::move(a), std::move(b)}, {}, location);
}
Value GreaterEqual(Operand a, Operand b, Location location) {
  return Apply(kGreaterEqual, {std::move(a), std::move(b)}, {}, location);
}

Value Clip(Operand x, Operand low, Operand high, Location location) {
  return Apply(kClip, {std::move(x), std::move(low), std::move(high)}, {}, location);
}

}  // namespace sluice
