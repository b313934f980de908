// The element-wise primitives. Each is evaluated in its wide type and rounded once.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"
#include "ops/primitives/threefry.h"
#include "ops/primitives/type_rules.h"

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
const OpDef& Define(const char* name, Function, Value (*gradient)(const Backward&),
                    Traits traits = {}, std::optional<DType> result = std::nullopt) {
  traits.kind = Kind::kElementwise;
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
  return RegisterOp({.name = name,
                     .traits = traits,
                     .infer = Elementwise(kAccepted, result),
                     .evaluate = evaluate,
                     .gradient = gradient});
}

// `Slope` takes the input and the result.
template <typename Function, typename Slope>
const OpDef& DefineSmooth(const char* name, Function function, Slope) {
  return Define<kFloats>(name, function,
                         [](const Backward& op) { return op.gradient * Slope()(op[0], op.result); },
                         {.is_costly = true});
}

Value Flat(const Backward&) { return {}; }

// Where the two are equal, all goes to the second, so relu's slope at zero is zero. Asking the
// result, and not the first operand, lets that one be forgotten.
Value ToChosen(const Backward& op, Value first_was_chosen) {
  return op.input == 0 ? Where(first_was_chosen, op.gradient, 0)
                       : Where(first_was_chosen, 0, op.gradient);
}

Value PowGradient(const Backward& op) {
  if (op.input == 0) return op.gradient * op[1] * Pow(op[0], Where(Equal(op[1], 0), 1, op[1] - 1));
  return op.gradient * op.result * Log(Where(op[0] > 0, op[0], 1));
}

Value ErfSlope(Value x) { return 2 * std::numbers::inv_sqrtpi * Exp(-(x * x)); }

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

const OpDef& kSelect = RegisterOp({.name = "select",
                                   .traits = {.kind = Kind::kElementwise, .picks_elements = true},
                                   .infer = InferSelect,
                                   .evaluate = EvaluateSelect,
                                   .gradient = [](const Backward& op) {
                                     return op.input == 1 ? Where(op[0], op.gradient, 0)
                                                          : Where(op[0], 0, op.gradient);
                                   }});

const OpDef& kCast = RegisterOp(
    {.name = "cast",
     .attributes = {kDTypeAttr},
     .traits = {.kind = Kind::kElementwise, .is_exact = true},
     .infer =
         [](const Inference& op) {
           if (op.Get(kDTypeAttr) == kC64)
             Fail("unsupported-dtype", "`Cast` makes no complex numbers: use `MakeComplex`");
           return TensorType{op.Get(kDTypeAttr), op[0].shape};
         },
     .evaluate = [](const Evaluation& op) { return op[0].Cast(op.result.dtype); },
     .gradient = [](const Backward& op) { return Cast(op.gradient, op[0].dtype()); }});

const OpDef& kNeg = Define<kNumbers>(
    "neg", [](auto x) { return scalar::Neg(x); }, [](const Backward& op) { return -op.gradient; },
    {.is_linear = true});
const OpDef& kAbs = Define<kNumbers>(
    "abs", [](auto x) { return std::signbit(x) ? scalar::Neg(x) : x; },
    [](const Backward& op) { return op.gradient * Sign(op[0]); });
const OpDef& kRound = Define<kFloats>("round", [](double x) { return std::nearbyint(x); }, Flat);
const OpDef& kFloor = Define<kFloats>("floor", [](double x) { return std::floor(x); }, Flat);
const OpDef& kCeil = Define<kFloats>("ceil", [](double x) { return std::ceil(x); }, Flat);

const OpDef& kSigmoid = DefineSmooth(
    "sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); },
    [](Value, Value y) { return y * (1 - y); });
const OpDef& kSqrt = Define<kFloats>(
    "sqrt", [](double x) { return std::sqrt(x); },
    [](const Backward& op) { return op.gradient * (0.5 / op.result); });
const OpDef& kExp =
    DefineSmooth("exp", [](double x) { return std::exp(x); }, [](Value, Value y) { return y; });
const OpDef& kExpm1 = DefineSmooth(
    "expm1", [](double x) { return std::expm1(x); }, [](Value x, Value) { return Exp(x); });
const OpDef& kLog =
    DefineSmooth("log", [](double x) { return std::log(x); }, [](Value x, Value) { return 1 / x; });
const OpDef& kLog1p = DefineSmooth(
    "log1p", [](double x) { return std::log1p(x); }, [](Value x, Value) { return 1 / (1 + x); });
const OpDef& kSin = DefineSmooth(
    "sin", [](double x) { return std::sin(x); }, [](Value x, Value) { return Cos(x); });
const OpDef& kCos = DefineSmooth(
    "cos", [](double x) { return std::cos(x); }, [](Value x, Value) { return -Sin(x); });
const OpDef& kTan = DefineSmooth(
    "tan", [](double x) { return std::tan(x); }, [](Value, Value y) { return 1 + (y * y); });
const OpDef& kAsin = DefineSmooth(
    "asin", [](double x) { return std::asin(x); },
    [](Value x, Value) { return Rsqrt(1 - (x * x)); });
const OpDef& kAcos = DefineSmooth(
    "acos", [](double x) { return std::acos(x); },
    [](Value x, Value) { return -Rsqrt(1 - (x * x)); });
const OpDef& kAtan = DefineSmooth(
    "atan", [](double x) { return std::atan(x); },
    [](Value x, Value) { return 1 / (1 + (x * x)); });
const OpDef& kSinh = DefineSmooth(
    "sinh", [](double x) { return std::sinh(x); }, [](Value x, Value) { return Cosh(x); });
const OpDef& kCosh = DefineSmooth(
    "cosh", [](double x) { return std::cosh(x); }, [](Value x, Value) { return Sinh(x); });
const OpDef& kTanh = DefineSmooth(
    "tanh", [](double x) { return std::tanh(x); }, [](Value, Value y) { return 1 - (y * y); });
const OpDef& kErf = DefineSmooth(
    "erf", [](double x) { return std::erf(x); }, [](Value x, Value) { return ErfSlope(x); });
const OpDef& kErfc = DefineSmooth(
    "erfc", [](double x) { return std::erfc(x); }, [](Value x, Value) { return -ErfSlope(x); });

const OpDef& kAdd = Define<kNumbers>(
    "add", [](auto a, auto b) { return scalar::Add(a, b); },
    [](const Backward& op) { return op.gradient; }, {.is_linear = true, .is_exact = true});
const OpDef& kSub = Define<kNumbers>(
    "sub", [](auto a, auto b) { return scalar::Add(a, scalar::Neg(b)); },
    [](const Backward& op) { return op.input == 0 ? op.gradient : -op.gradient; },
    {.is_linear = true, .is_exact = true});
const OpDef& kMul = Define<kNumbers>(
    "mul", [](auto a, auto b) { return scalar::Mul(a, b); },
    [](const Backward& op) { return op.gradient * op[1 - op.input]; });
const OpDef& kDiv = Define<kNumbers>(
    "div", [](auto a, auto b) { return Quotient(a, b); },
    [](const Backward& op) {
      return op.input == 0 ? op.gradient / op[1] : op.gradient * op.result / -op[1];
    });
const OpDef& kRem = Define<kNumbers>(
    "rem", [](auto a, auto b) { return Remainder(a, b); },
    [](const Backward& op) {
      return op.input == 0 ? op.gradient : op.gradient * Round((op.result - op[0]) / op[1]);
    });
const OpDef& kPow = Define<kNumbers>("pow", [](auto a, auto b) { return Power(a, b); }, PowGradient,
                                     {.is_costly = true});
const OpDef& kAtan2 = Define<kFloats>(
    "atan2", [](double a, double b) { return std::atan2(a, b); },
    [](const Backward& op) {
      return op.gradient * (op.input == 0 ? op[1] : -op[0]) / (Square(op[0]) + Square(op[1]));
    });
const OpDef& kMaximum = Define<kAnything>(
    "max", [](auto a, auto b) { return scalar::Max(a, b); },
    [](const Backward& op) { return ToChosen(op, op[1] < op.result); });
const OpDef& kMinimum = Define<kAnything>(
    "min", [](auto a, auto b) { return scalar::Min(a, b); },
    [](const Backward& op) { return ToChosen(op, op.result < op[1]); });
const OpDef& kAnd = Define<kIntegersAndBool>("and", std::bit_and(), nullptr);
const OpDef& kOr = Define<kIntegersAndBool>("or", std::bit_or(), nullptr);
const OpDef& kXor = Define<kIntegersAndBool>("xor", std::bit_xor(), nullptr);
const OpDef& kEqual = Define<kAnything>("equal", std::equal_to(), nullptr, {}, kBool);
const OpDef& kNotEqual = Define<kAnything>("not_equal", std::not_equal_to(), nullptr, {}, kBool);
const OpDef& kLess = Define<kAnything>("less", std::less(), nullptr, {}, kBool);
const OpDef& kLessEqual = Define<kAnything>("less_equal", std::less_equal(), nullptr, {}, kBool);
const OpDef& kThreefry = Define<kIntegersAndBool>(
    "threefry", [](auto key, auto counter) { return Threefry(key, counter); }, nullptr);

}  // namespace

Value Cast(Value x, DType dtype, Location location) {
  return Apply(kCast, {x}, {{kDTypeAttr, dtype}}, location);
}

Value Where(Operand condition, Operand if_true, Operand if_false, Location location) {
  const DType dtype = CommonDType({if_true, if_false});
  const std::vector operands = {std::move(condition), std::move(if_true), std::move(if_false)};
  return Apply(kSelect, Materialize(operands, {kBool, dtype, dtype}, location), {}, location);
}

Value primitive::Div(Value a, Value b) { return Apply(kDiv, {a, b}); }
Value primitive::RandomBits(Value key, Value counter) { return Apply(kThreefry, {key, counter}); }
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
