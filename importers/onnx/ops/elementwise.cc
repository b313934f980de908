#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "importers/common/arithmetic.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/text.h"
#include "ops/bitcast.h"
#include "ops/primitives/primitives.h"

namespace sluice::onnx {
namespace {

using Combiner = Value (*)(Operand, Operand, Location);

constexpr const char* kOldBroadcast = "axis broadcast";

auto Unary(Value (*function)(Value, Location)) {
  return [=](const Invocation& op) { return function(op[0], {}); };
}

// Before opset 7, the second operand could line up with any run of the first one's axes.
Value SecondOperand(const Invocation& op) {
  if (!op.Has("axis") || !op.Flag("broadcast")) return op[1];
  return AlignedAt(op[1], op.Axis(0, op[0].rank()), op[0].rank());
}

auto Binary(Combiner function) {
  return [=](const Invocation& op) { return function(op[0], SecondOperand(op), {}); };
}

auto Variadic(Combiner function) {
  return [=](const Invocation& op) {
    Value result = op[0];
    for (size_t i = 1; i < op.inputs.size(); ++i) result = function(result, op[i], {});
    return result;
  };
}

// In at least f32.
Value Total(const Invocation& op) {
  Value total = AtLeastF32(op[0]);
  for (size_t i = 1; i < op.inputs.size(); ++i) total += AtLeastF32(op[i]);
  return total;
}

// A float rounds a large odd exponent to an even one, which would lose the sign of the power.
Value PowerOfFloats(Value base, Value integers) {
  const Value exponent = Cast(integers, base.dtype());
  const int digits = SignificandBits(base.dtype());
  const Value became_even = NotEqual(integers & 1, 0) & (Abs(exponent) >= std::ldexp(1, digits));
  const Value power = Pow(base, exponent);
  return Where(became_even & (base < 0), -power, power);
}

Value ExpandPow(const Invocation& op) {
  const Value exponent = SecondOperand(op);
  const DType dtype = op[0].dtype();
  if (exponent.dtype() == dtype) return Pow(op[0], exponent);
  if (IsInteger(exponent.dtype())) {
    return As(IsInteger(dtype) ? Pow(As(op[0], kI64), As(exponent, kI64))
                               : PowerOfFloats(Widened(op[0]), exponent),
              dtype);
  }
  const DType common = exponent.dtype() == kF64 ? kF64 : Widened(op[0]).dtype();
  const Value power = Pow(As(op[0], common), As(exponent, common));
  if (IsFloat(dtype)) return As(power, dtype);
  // A GPU's power may fall a few roundings short of a whole number, which the cast would cut off.
  const double slack = std::ldexp(4, -SignificandBits(common));
  return As(Where(Abs(power - Round(power)) <= Abs(power) * slack, Round(power), power), dtype);
}

Value ExpandBitShift(const Invocation& op) {
  RequireDType(op[0].type(), Accepts::kIntegers);
  op.Get<std::string>("direction");  // It has no default.
  const int bits = 8 * SizeOf(op[0].dtype());
  // A shift by all the bits has a factor that wraps to zero, and dividing by that gives zero too.
  const DType word = UnsignedLike(op[0].dtype());
  const Value factor = Pow(2, Minimum(As(op[1], word), bits));
  const auto shifted = [&](Value x) {
    const bool is_left = op.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return As(is_left ? As(x, word) * factor : primitive::Div(As(x, word), factor), x.dtype());
  };
  if (word == op[0].dtype() || op.Get<std::string>("direction") == "LEFT") return shifted(op[0]);
  return Where(op[0] < 0, Not(shifted(Not(op[0]))), shifted(op[0]));
}

Value ExpandBitCast(const Invocation& op) {
  const DType dtype = op.Type("to", op[0].dtype());
  if (SizeOf(dtype) == SizeOf(op[0].dtype())) return Bitcast(op[0], dtype);
  Fail("type-mismatch", "%s cannot be bitcast to %s, which has another width",
       ToString(op[0].type()), ToString(dtype));
}

// With `fmod` 0, the result has the sign of the divisor, even if it is zero.
Value ExpandMod(const Invocation& op) {
  if (op.Flag("fmod")) return op[0] % op[1];
  const Value rest = FloorMod(op[0], op[1]);
  return IsFloat(rest.dtype()) ? Where(op[1] < 0, -Abs(rest), Abs(rest)) : rest;
}

// A bound that is left out is the type's last finite number, so an infinity does not pass. Before
// opset 11 the bounds were attributes, which are f32.
Value ExpandClip(const Invocation& op) {
  const DType dtype = op[0].dtype();
  const auto bounded = [&](Combiner limit, Value x, const char* name, size_t input, double sign) {
    if (op.HasInput(input)) return limit(x, op.Scalar(input, absl::StrCat("`", name, "`")), {});
    if (op.Has(name)) return limit(x, op.Float(name, 0), {});
    if (!IsFloat(dtype)) return x;
    return limit(x, sign * LargestFinite(op.opset() < 11 && dtype == kF64 ? kF32 : dtype), {});
  };
  return bounded(Minimum, bounded(Maximum, op[0], "min", 1, -1), "max", 2, 1);
}

Value ExpandIsInf(const Invocation& op) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return (Equal(op[0], kInfinity) & op.Flag("detect_positive", true)) |
         (Equal(op[0], -kInfinity) & op.Flag("detect_negative", true));
}

const bool kRegistered = RegisterOnnxOps({
    {"Abs", 1, "T -> T", "", Unary(Abs)},
    {"Acos", 7, "T -> T", "", Unary(Acos)},
    {"Acosh", 9, "T -> T", "", Unary(Acosh)},
    {"Asin", 7, "T -> T", "", Unary(Asin)},
    {"Asinh", 9, "T -> T", "", Unary(Asinh)},
    {"Atan", 7, "T -> T", "", Unary(Atan)},
    {"Atanh", 9, "T -> T", "", Unary(Atanh)},
    {"BitwiseNot", 18, "T -> T", "", Unary(Not)},
    {"Ceil", 1, "T -> T", "", Unary(Ceil)},
    {"Cos", 7, "T -> T", "", Unary(Cos)},
    {"Cosh", 9, "T -> T", "", Unary(Cosh)},
    {"Erf", 9, "T -> T", "", Unary(Erf)},
    {"Exp", 1, "T -> T", "", Unary(Exp)},
    {"Expm1", 29, "T -> T", "", Unary(Expm1)},
    {"Floor", 1, "T -> T", "", Unary(Floor)},
    {"IsNaN", 9, "T -> bool", "", Unary(IsNan)},
    {"IsInf", 10, "T -> bool", "detect_negative detect_positive", ExpandIsInf},
    {"Log", 1, "T -> T", "", Unary(Log)},
    {"Log1p", 29, "T -> T", "", Unary(Log1p)},
    {"Neg", 1, "T -> T", "", Unary(Neg)},
    {"Not", 1, "bool -> bool", "", Unary(Not)},
    {"Reciprocal", 1, "T -> T", "", Unary(Reciprocal)},
    {"Round", 11, "T -> T", "", Unary(Round)},
    {"Sign", 9, "T -> T", "", Unary(Sign)},
    {"Sin", 7, "T -> T", "", Unary(Sin)},
    {"Sinh", 9, "T -> T", "", Unary(Sinh)},
    {"Sqrt", 1, "T -> T", "", Unary(Sqrt)},
    {"Tan", 7, "T -> T", "", Unary(Tan)},

    {"Add", 1, "T, T -> T", kOldBroadcast, Binary(Add)},
    {"Sub", 1, "T, T -> T", kOldBroadcast, Binary(Sub)},
    {"Mul", 1, "T, T -> T", kOldBroadcast, Binary(Mul)},
    {"Div", 1, "T, T -> T", kOldBroadcast, Binary(Div)},
    {"Pow", 1, "T, _ -> T", kOldBroadcast, ExpandPow},
    {"Mod", 10, "T, T -> T", "fmod", ExpandMod},
    {"And", 1, "bool, bool -> bool", kOldBroadcast, Binary(And)},
    {"Or", 1, "bool, bool -> bool", kOldBroadcast, Binary(Or)},
    {"Xor", 1, "bool, bool -> bool", kOldBroadcast, Binary(Xor)},
    {"BitwiseAnd", 18, "T, T -> T", "", Binary(And)},
    {"BitwiseOr", 18, "T, T -> T", "", Binary(Or)},
    {"BitwiseXor", 18, "T, T -> T", "", Binary(Xor)},
    {"BitShift", 11, "T, T -> T", "direction", ExpandBitShift},
    {"Equal", 1, "T, T -> bool", kOldBroadcast, Binary(Equal)},
    {"Greater", 1, "T, T -> bool", kOldBroadcast, Binary(Greater)},
    {"GreaterOrEqual", 12, "T, T -> bool", "", Binary(GreaterEqual)},
    {"Less", 1, "T, T -> bool", kOldBroadcast, Binary(Less)},
    {"LessOrEqual", 12, "T, T -> bool", "", Binary(LessEqual)},

    {"Max", 1, "T... -> T", "", Variadic(Maximum)},
    {"Min", 1, "T... -> T", "", Variadic(Minimum)},
    {"Sum", 1, "T... -> T", "", [](const Invocation& op) { return As(Total(op), op[0].dtype()); }},
    {"Mean", 1, "T... -> T", "",
     [](const Invocation& op) { return As(Total(op) / op.inputs.size(), op[0].dtype()); }},
    {"Clip", 1, "T, T?, T? -> T", "max min", ExpandClip},
    {"Where", 9, "bool, T, T -> T", "",
     [](const Invocation& op) { return Where(op[0], op[1], op[2]); }},

    {"BitCast", 26, "_ -> to", "to", ExpandBitCast},
    // Both attributes concern only the 8-bit floats.
    {"Cast", 6, "_ -> to", "round_mode saturate to",
     [](const Invocation& op) { return Converted(op, op[0], op.Type("to", op[0].dtype())); }},
    {"CastLike", 15, "_, T -> T", "round_mode saturate",
     [](const Invocation& op) { return Converted(op, op[0], op[1].dtype()); }},
});

}  // namespace
}  // namespace sluice::onnx
