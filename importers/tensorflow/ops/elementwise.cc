// Element-wise maths, activation functions and their gradients.

#include "importers/common/arithmetic.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/activations.h"
#include "ops/bitcast.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

using Expander = std::function<Values(const Expansion&)>;

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluScaleTimesAlpha = 1.7580993408473768;

Expander Unary(Value (*function)(Value, Location)) {
  return [=](const Expansion& op) { return function(op[0], {}); };
}

Expander Binary(Value (*function)(Operand, Operand, Location)) {
  return [=](const Expansion& op) { return function(op[0], op[1], {}); };
}

Expander Binary(Value (*function)(Value, Value)) {
  return [=](const Expansion& op) { return function(op[0], op[1]); };
}

// A gradient op's two operands never broadcast.
Expander Gradient(Value (*function)(Value, Value)) {
  return [=](const Expansion& op) {
    return function(op[0], OfSizes(op[1], SizesOf(op[0]), "the second operand"));
  };
}

// Of a function with a pole. A gradient of zero stays zero even there, so a mask after the function
// keeps NaN out of what comes before it.
Expander GradientAtPoles(Value (*function)(Value y, Value dy)) {
  return [=](const Expansion& op) {
    const Value dy = OfSizes(op[1], SizesOf(op[0]), "the second operand");
    const Value dx = function(op[0], dy);
    return primitive::Reroute(Where(!dy, 0, dx), {dx});
  };
}

// TensorFlow multiplies by the mask, so a gradient that is not finite gets past it as NaN.
Value Masked(Value dy, Value mask) { return Where(mask, dy, dy * 0); }

double LeakySlope(const Expansion& op) { return op.attributes.GetOr("alpha", double{0.2F}); }

Value ExpandCast(const Expansion& op) {
  const DType to = op.Get<DType>("DstT");
  const bool narrows = IsFloat(to) && IsFloat(op[0].dtype()) && to < op[0].dtype();
  if (narrows && op.attributes.GetOr("Truncate", false)) FailAsUnsupported("Truncate", "true");
  return Cast(op[0], to);
}

Value ExpandPow(const Expansion& op) {
  if (IsSignedInteger(op[1].dtype()) && ElementCount(SizesOf(op[0])) > 0) {
    primitive::Assert(All(op[1] >= 0), "invalid-argument",
                      "an integer was raised to a negative power");
  }
  return Pow(op[0], op[1]);
}

Value TruncateDiv(Value a, Value b) {
  const Value quotient = a / b;
  return IsFloat(a.dtype()) ? Where(quotient < 0, Ceil(quotient), Floor(quotient)) : quotient;
}

// As u64. A shift is by at least nothing, and by less than the width of its type.
Value PowerOfTwo(Value bits) {
  RequireDType(bits.type(), Accepts::kIntegers);
  return Pow(2, Cast(Clip(bits, 0, (8 * SizeOf(bits.dtype())) - 1), kU64));
}

Value ShiftedLeft(Value x, Value bits) { return x * Cast(PowerOfTwo(bits), x.dtype()); }

Value ShiftedRight(Value x, Value bits) {
  const Value divisor = PowerOfTwo(bits);
  const Value shifted =
      Cast(primitive::Div(Cast(Where(x < 0, Not(x), x), kU64), divisor), x.dtype());
  return Where(x < 0, Not(shifted), shifted);
}

Value ExpandAddN(const Expansion& op) {
  Value sum = AtLeastF32(op[0]);
  for (const Value term : op.inputs.subspan(1))
    sum += AtLeastF32(OfSizes(term, SizesOf(sum), "each term"));
  return IsHalf(op[0].dtype()) ? Cast(sum, op[0].dtype()) : sum;
}

bool CanBroadcast(const Shape& a, const Shape& b) {
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != Dim(1) && b[axis] != Dim(1)) return false;
  }
  return true;
}

Value Compare(const Expansion& op, bool equal) {
  if (!op.attributes.GetOr("incompatible_shape_error", true) &&
      !CanBroadcast(op[0].shape(), op[1].shape())) {
    return op.Constant(!equal);
  }
  return equal ? Equal(op[0], op[1]) : NotEqual(op[0], op[1]);
}

// The older op does not broadcast, except that a vector of conditions picks whole rows.
Value ExpandSelect(const Expansion& op) {
  const Sizes sizes = SizesOf(op[1]);
  Value condition = op[0];
  if (condition.rank() == 1 && sizes.size() > 1) {
    condition = AlongAxis(OfSizes(condition, {sizes[0]}, "the condition"), 0, op[1].rank());
  } else if (condition.rank() > 0) {
    OfSizes(condition, sizes, "the condition");
  }
  return Where(condition, op[1], OfSizes(op[2], sizes, "the other choice"));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Bitcast", "T -> type",
     [](const Expansion& op) { return Bitcast(op[0], op.Get<DType>("type")); }},
    {"Cast", "SrcT -> DstT", ExpandCast},

    {"Abs", "T -> T", Unary(Abs)},
    {"Acos", "T -> T", Unary(Acos)},
    {"Acosh", "T -> T", Unary(Acosh)},
    {"Asin", "T -> T", Unary(Asin)},
    {"Asinh", "T -> T", Unary(Asinh)},
    {"Atan", "T -> T", Unary(Atan)},
    {"Atanh", "T -> T", Unary(Atanh)},
    {"Ceil", "T -> T", Unary(Ceil)},
    {"Cos", "T -> T", Unary(Cos)},
    {"Cosh", "T -> T", Unary(Cosh)},
    {"Erf", "T -> T", Unary(Erf)},
    {"Erfc", "T -> T", Unary(Erfc)},
    {"Exp", "T -> T", Unary(Exp)},
    {"Expm1", "T -> T", Unary(Expm1)},
    {"Floor", "T -> T", Unary(Floor)},
    {"Inv Reciprocal", "T -> T", Unary(Reciprocal)},
    {"Invert", "T -> T", Unary(Not)},
    {"IsFinite", "T -> bool", Unary(IsFinite)},
    {"IsInf", "T -> bool", Unary(IsInf)},
    {"IsNan", "T -> bool", Unary(IsNan)},
    {"Log", "T -> T", Unary(Log)},
    {"Log1p", "T -> T", Unary(Log1p)},
    {"LogicalNot", "bool -> bool", Unary(Not)},
    {"Neg", "T -> T", Unary(Neg)},
    {"Rint Round", "T -> T",
     [](const Expansion& op) { return IsInteger(op[0].dtype()) ? op[0] : Round(op[0]); }},
    {"Rsqrt", "T -> T", Unary(Rsqrt)},
    {"Sigmoid", "T -> T", Unary(Sigmoid)},
    {"Sign", "T -> T", Unary(Sign)},
    {"Sin", "T -> T", Unary(Sin)},
    {"Sinh", "T -> T", Unary(Sinh)},
    {"Sqrt", "T -> T", Unary(Sqrt)},
    {"Square", "T -> T", Unary(Square)},
    {"Tan", "T -> T", Unary(Tan)},
    {"Tanh", "T -> T", Unary(Tanh)},

    {"Add AddV2", "T, T -> T", Binary(Add)},
    {"AccumulateNV2 AddN", "N*T -> T", ExpandAddN},
    {"Atan2", "T, T -> T", Binary(Atan2)},
    {"BitwiseAnd", "T, T -> T", Binary(And)},
    {"BitwiseOr", "T, T -> T", Binary(Or)},
    {"BitwiseXor", "T, T -> T", Binary(Xor)},
    {"LeftShift", "T, T -> T", Binary(ShiftedLeft)},
    {"RightShift", "T, T -> T", Binary(ShiftedRight)},
    {"Div RealDiv", "T, T -> T", Binary(Div)},
    {"DivNoNan", "T, T -> T", Binary([](Value a, Value b) { return Where(!b, 0, a / b); })},
    {"FloorDiv", "T, T -> T", Binary(FloorDiv)},
    {"FloorMod", "T, T -> T", Binary(FloorMod)},
    {"Maximum", "T, T -> T", Binary(Maximum)},
    {"Minimum", "T, T -> T", Binary(Minimum)},
    {"Mod TruncateMod", "T, T -> T", Binary(Rem)},
    {"Mul", "T, T -> T", Binary(Mul)},
    {"MulNoNan", "T, T -> T", Binary([](Value a, Value b) { return Where(!b, 0, a * b); })},
    {"Pow", "T, T -> T", ExpandPow},
    {"SquaredDifference", "T, T -> T", Binary([](Value a, Value b) { return Square(a - b); })},
    {"Sub", "T, T -> T", Binary(Sub)},
    {"TruncateDiv", "T, T -> T", Binary(TruncateDiv)},
    {"Xdivy", "T, T -> T", Binary([](Value a, Value b) { return Where(!a, 0, a / b); })},
    {"Xlog1py", "T, T -> T", Binary([](Value a, Value b) { return Where(!a, 0, a * Log1p(b)); })},
    {"Xlogy", "T, T -> T", Binary([](Value a, Value b) { return Where(!a, 0, a * Log(b)); })},

    {"Equal", "T, T -> bool", [](const Expansion& op) { return Compare(op, true); }},
    {"NotEqual", "T, T -> bool", [](const Expansion& op) { return Compare(op, false); }},
    {"ApproximateEqual", "T, T -> bool",
     [](const Expansion& op) {
       return Abs(op[0] - OfSizes(op[1], SizesOf(op[0]), "the second operand")) <=
              op.attributes.GetOr("tolerance", 1e-5);
     }},
    {"Greater", "T, T -> bool", Binary(Greater)},
    {"GreaterEqual", "T, T -> bool", Binary(GreaterEqual)},
    {"Less", "T, T -> bool", Binary(Less)},
    {"LessEqual", "T, T -> bool", Binary(LessEqual)},
    {"LogicalAnd", "bool, bool -> bool", Binary(And)},
    {"LogicalOr", "bool, bool -> bool", Binary(Or)},
    {"Select", "bool, T, T -> T", ExpandSelect},
    {"SelectV2", "bool, T, T -> T", [](const Expansion& op) { return Where(op[0], op[1], op[2]); }},
    {"ClipByValue", "T, T, T -> T",
     [](const Expansion& op) { return Maximum(Minimum(op[0], op[2]), op[1]); }},

    {"Elu", "T -> T", Unary(Elu)},
    {"LeakyRelu", "T -> T", [](const Expansion& op) { return LeakyRelu(op[0], LeakySlope(op)); }},
    {"Relu", "T -> T", Unary(Relu)},
    {"Relu6", "T -> T", Unary(Relu6)},
    {"Selu", "T -> T", Unary(Selu)},
    {"Softplus", "T -> T", Unary(Softplus)},
    {"Softsign", "T -> T", Unary(Softsign)},

    // `x` is the function's argument, `y` its result, and `dy` the gradient of that.
    {"EluGrad", "T, T -> T",
     Gradient([](Value dy, Value y) { return Where(y < 0, dy * (y + 1), dy); })},
    {"InvGrad ReciprocalGrad", "T, T -> T",
     GradientAtPoles([](Value y, Value dy) { return -dy * y * y; })},
    {"LeakyReluGrad", "T, T -> T",
     [](const Expansion& op) {
       const Value x = OfSizes(op[1], SizesOf(op[0]), "the second operand");
       return Where(x > 0, op[0], op[0] * LeakySlope(op));
     }},
    {"Relu6Grad", "T, T -> T",
     Gradient([](Value dy, Value x) { return Masked(dy, (x > 0) & (x < 6)); })},
    {"ReluGrad", "T, T -> T", Gradient([](Value dy, Value x) { return Masked(dy, x > 0); })},
    {"RsqrtGrad", "T, T -> T",
     GradientAtPoles([](Value y, Value dy) { return -0.5 * dy * y * y * y; })},
    {"SeluGrad", "T, T -> T", Gradient([](Value dy, Value y) {
       return dy * Where(y < 0, y + kSeluScaleTimesAlpha, kSeluScale);
     })},
    {"SigmoidGrad", "T, T -> T", Gradient([](Value y, Value dy) { return dy * y * (1 - y); })},
    {"SoftplusGrad", "T, T -> T", Gradient([](Value dy, Value x) { return dy * Sigmoid(x); })},
    {"SoftsignGrad", "T, T -> T",
     Gradient([](Value dy, Value x) { return dy / Square(1 + Abs(x)); })},
    {"SqrtGrad", "T, T -> T", GradientAtPoles([](Value y, Value dy) { return 0.5 * dy / y; })},
    {"TanhGrad", "T, T -> T", Gradient([](Value y, Value dy) { return dy * (1 - (y * y)); })},
});

}  // namespace
}  // namespace sluice::tensorflow
