// The element-wise primitives. Each is evaluated in its wide type and rounded once.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

using enum Accepts;

constexpr int64_t kChunk = 512;

Tensor BroadcastInput(const Evaluation& op, size_t index) {
  const Dims dims = op.result.shape.sizes();
  if (op[index].dims() == dims) return op[index];
  return ReadView(op[index], BroadcastView(op[index].dims(), dims), dims);
}

// A unary op's `b` is its `a` again.
template <typename Wide>
Tensor Map(const Evaluation& op, Wide (*function)(Wide, Wide)) {
  const Tensor a = BroadcastInput(op, 0);
  const Tensor b = op.inputs.size() > 1 ? BroadcastInput(op, 1) : a;
  Tensor result = Tensor::Uninitialized(op.result.dtype, a.dims());
  std::array<Wide, kChunk> as;
  std::array<Wide, kChunk> bs;
  for (int64_t first = 0; first < a.size(); first += kChunk) {
    const auto count = static_cast<size_t>(std::min(kChunk, a.size() - first));
    ReadElements<Wide>(a, first, {as.data(), count});
    ReadElements<Wide>(b, first, {bs.data(), count});
    for (size_t i = 0; i < count; ++i) as[i] = function(as[i], bs[i]);
    WriteElements<Wide>(result, first, {as.data(), count});
  }
  return result;
}

// `Function` takes one or two arguments of each wide type that `kAccepted` includes.
template <Accepts kAccepted, typename Function>
const OpDef& Define(const char* name, Function, std::optional<DType> result = std::nullopt) {
  const auto evaluate = [](const Evaluation& op) {
    return InWideType(op[0].dtype(), [&]<typename Wide>() -> Tensor {
      if constexpr (kAccepted == (std::is_integral_v<Wide> ? kFloats : kIntegersAndBool)) {
        Fail("internal", "the type rule let %s through", ToString(op[0].dtype()));
      } else if constexpr (std::is_invocable_v<Function, Wide>) {
        return Map<Wide>(op, [](Wide x, Wide) -> Wide { return Function()(x); });
      } else {
        return Map<Wide>(op, [](Wide a, Wide b) -> Wide { return Function()(a, b); });
      }
    });
  };
  return RegisterOp({.name = name, .infer = Elementwise(kAccepted, result), .evaluate = evaluate});
}

template <typename T>
T Quotient(T a, T b) {
  if (std::is_integral_v<T> && b == 0) return 0;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return scalar::Neg(a);  // May overflow.
  return a / b;
}

template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 ? 0 : scalar::Add(a, scalar::Neg(scalar::Mul(Quotient(a, b), b)));
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    // A negative power truncates to zero, except of 1 and -1.
    if (std::cmp_less(exponent, 0) && base != 1 && base != static_cast<T>(-1)) return 0;
    T result = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U) {
      if ((bits & 1U) != 0) result = scalar::Mul(result, base);
      base = scalar::Mul(base, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

TensorType InferSelect(const Inference& op) {
  RequireDType(op[0], kOnlyBool, "the condition");
  RequireSameDType(op.inputs.subspan(1));
  return {op[1].dtype, BroadcastShapes(op[0].shape, BroadcastShapes(op[1].shape, op[2].shape))};
}

Tensor EvaluateSelect(const Evaluation& op) {
  const Tensor condition = BroadcastInput(op, 0);
  const Tensor if_true = BroadcastInput(op, 1);
  Tensor result = BroadcastInput(op, 2);
  const size_t size = SizeOf(result.dtype());
  const std::span<std::byte> bytes = result.mutable_bytes();
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (condition.data<bool>()[i / size]) bytes[i] = if_true.bytes()[i];
  }
  return result;
}

const OpDef& kSelect =
    RegisterOp({.name = "select", .infer = InferSelect, .evaluate = EvaluateSelect});

const OpDef& kCast = RegisterOp({
    .name = "cast",
    .infer = [](const Inference& op) { return TensorType{op.Get<DType>("dtype"), op[0].shape}; },
    .evaluate = [](const Evaluation& op) { return op[0].Cast(op.result.dtype); },
});

const OpDef& kNeg = Define<kNumbers>("neg", [](auto x) { return scalar::Neg(x); });
const OpDef& kAbs =
    Define<kNumbers>("abs", [](auto x) { return std::signbit(x) ? scalar::Neg(x) : x; });
const OpDef& kRound = Define<kFloats>("round", [](double x) { return std::nearbyint(x); });
const OpDef& kSigmoid = Define<kFloats>("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); });
const OpDef& kFloor = Define<kFloats>("floor", [](double x) { return std::floor(x); });
const OpDef& kCeil = Define<kFloats>("ceil", [](double x) { return std::ceil(x); });
const OpDef& kSqrt = Define<kFloats>("sqrt", [](double x) { return std::sqrt(x); });
const OpDef& kExp = Define<kFloats>("exp", [](double x) { return std::exp(x); });
const OpDef& kExpm1 = Define<kFloats>("expm1", [](double x) { return std::expm1(x); });
const OpDef& kLog = Define<kFloats>("log", [](double x) { return std::log(x); });
const OpDef& kLog1p = Define<kFloats>("log1p", [](double x) { return std::log1p(x); });
const OpDef& kSin = Define<kFloats>("sin", [](double x) { return std::sin(x); });
const OpDef& kCos = Define<kFloats>("cos", [](double x) { return std::cos(x); });
const OpDef& kTan = Define<kFloats>("tan", [](double x) { return std::tan(x); });
const OpDef& kAsin = Define<kFloats>("asin", [](double x) { return std::asin(x); });
const OpDef& kAcos = Define<kFloats>("acos", [](double x) { return std::acos(x); });
const OpDef& kAtan = Define<kFloats>("atan", [](double x) { return std::atan(x); });
const OpDef& kSinh = Define<kFloats>("sinh", [](double x) { return std::sinh(x); });
const OpDef& kCosh = Define<kFloats>("cosh", [](double x) { return std::cosh(x); });
const OpDef& kTanh = Define<kFloats>("tanh", [](double x) { return std::tanh(x); });
const OpDef& kErf = Define<kFloats>("erf", [](double x) { return std::erf(x); });
const OpDef& kErfc = Define<kFloats>("erfc", [](double x) { return std::erfc(x); });

const OpDef& kAdd = Define<kNumbers>("add", [](auto a, auto b) { return scalar::Add(a, b); });
const OpDef& kSub =
    Define<kNumbers>("sub", [](auto a, auto b) { return scalar::Add(a, scalar::Neg(b)); });
const OpDef& kMul = Define<kNumbers>("mul", [](auto a, auto b) { return scalar::Mul(a, b); });
const OpDef& kDiv = Define<kNumbers>("div", [](auto a, auto b) { return Quotient(a, b); });
const OpDef& kRem = Define<kNumbers>("rem", [](auto a, auto b) { return Remainder(a, b); });
const OpDef& kPow = Define<kNumbers>("pow", [](auto a, auto b) { return Power(a, b); });
const OpDef& kAtan2 = Define<kFloats>("atan2", [](double a, double b) { return std::atan2(a, b); });
const OpDef& kMaximum = Define<kAnything>("max", [](auto a, auto b) { return scalar::Max(a, b); });
const OpDef& kMinimum = Define<kAnything>("min", [](auto a, auto b) { return scalar::Min(a, b); });
const OpDef& kAnd = Define<kIntegersAndBool>("and", std::bit_and());
const OpDef& kOr = Define<kIntegersAndBool>("or", std::bit_or());
const OpDef& kXor = Define<kIntegersAndBool>("xor", std::bit_xor());
const OpDef& kEqual = Define<kAnything>("equal", std::equal_to(), kBool);
const OpDef& kNotEqual = Define<kAnything>("not_equal", std::not_equal_to(), kBool);
const OpDef& kLess = Define<kAnything>("less", std::less(), kBool);
const OpDef& kLessEqual = Define<kAnything>("less_equal", std::less_equal(), kBool);

}  // namespace

Value Cast(Value x, DType dtype, Location location) {
  return Apply(kCast, {x}, {{"dtype", dtype}}, location);
}

Value Where(Operand condition, Operand if_true, Operand if_false, Location location) {
  const DType dtype = CommonDType({if_true, if_false});
  const std::vector operands = {std::move(condition), std::move(if_true), std::move(if_false)};
  return Apply(kSelect, Materialize(operands, {kBool, dtype, dtype}, location), {}, location);
}

Value primitive::Div(Value a, Value b) { return Apply(kDiv, {a, b}); }
Value primitive::Rem(Value a, Value b) { return Apply(kRem, {a, b}); }

Value Neg(Value x, Location location) { return Apply(kNeg, {x}, {}, location); }
Value Abs(Value x, Location location) { return Apply(kAbs, {x}, {}, location); }
Value Floor(Value x, Location location) { return Apply(kFloor, {x}, {}, location); }
Value Ceil(Value x, Location location) { return Apply(kCeil, {x}, {}, location); }
Value Round(Value x, Location location) { return Apply(kRound, {x}, {}, location); }
Value Sqrt(Value x, Location location) { return Apply(kSqrt, {x}, {}, location); }
Value Exp(Value x, Location location) { return Apply(kExp, {x}, {}, location); }
Value Expm1(Value x, Location location) { return Apply(kExpm1, {x}, {}, location); }
Value Log(Value x, Location location) { return Apply(kLog, {x}, {}, location); }
Value Log1p(Value x, Location location) { return Apply(kLog1p, {x}, {}, location); }
Value Sin(Value x, Location location) { return Apply(kSin, {x}, {}, location); }
Value Cos(Value x, Location location) { return Apply(kCos, {x}, {}, location); }
Value Tan(Value x, Location location) { return Apply(kTan, {x}, {}, location); }
Value Asin(Value x, Location location) { return Apply(kAsin, {x}, {}, location); }
Value Acos(Value x, Location location) { return Apply(kAcos, {x}, {}, location); }
Value Atan(Value x, Location location) { return Apply(kAtan, {x}, {}, location); }
Value Sinh(Value x, Location location) { return Apply(kSinh, {x}, {}, location); }
Value Cosh(Value x, Location location) { return Apply(kCosh, {x}, {}, location); }
Value Tanh(Value x, Location location) { return Apply(kTanh, {x}, {}, location); }
Value Sigmoid(Value x, Location location) { return Apply(kSigmoid, {x}, {}, location); }
Value Erf(Value x, Location location) { return Apply(kErf, {x}, {}, location); }
Value Erfc(Value x, Location location) { return Apply(kErfc, {x}, {}, location); }

Value Add(Operand a, Operand b, Location location) {
  return Apply(kAdd, {std::move(a), std::move(b)}, {}, location);
}
Value Sub(Operand a, Operand b, Location location) {
  return Apply(kSub, {std::move(a), std::move(b)}, {}, location);
}
Value Mul(Operand a, Operand b, Location location) {
  return Apply(kMul, {std::move(a), std::move(b)}, {}, location);
}
Value Pow(Operand a, Operand b, Location location) {
  return Apply(kPow, {std::move(a), std::move(b)}, {}, location);
}
Value Atan2(Operand a, Operand b, Location location) {
  return Apply(kAtan2, {std::move(a), std::move(b)}, {}, location);
}
Value Maximum(Operand a, Operand b, Location location) {
  return Apply(kMaximum, {std::move(a), std::move(b)}, {}, location);
}
Value Minimum(Operand a, Operand b, Location location) {
  return Apply(kMinimum, {std::move(a), std::move(b)}, {}, location);
}
Value And(Operand a, Operand b, Location location) {
  return Apply(kAnd, {std::move(a), std::move(b)}, {}, location);
}
Value Or(Operand a, Operand b, Location location) {
  return Apply(kOr, {std::move(a), std::move(b)}, {}, location);
}
Value Xor(Operand a, Operand b, Location location) {
  return Apply(kXor, {std::move(a), std::move(b)}, {}, location);
}
Value Equal(Operand a, Operand b, Location location) {
  return Apply(kEqual, {std::move(a), std::move(b)}, {}, location);
}
Value NotEqual(Operand a, Operand b, Location location) {
  return Apply(kNotEqual, {std::move(a), std::move(b)}, {}, location);
}
Value Less(Operand a, Operand b, Location location) {
  return Apply(kLess, {std::move(a), std::move(b)}, {}, location);
}
Value LessEqual(Operand a, Operand b, Location location) {
  return Apply(kLessEqual, {std::move(a), std::move(b)}, {}, location);
}

}  // namespace sluice
