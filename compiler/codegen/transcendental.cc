#include "compiler/codegen/transcendental.h"

#include <bit>
#include <limits>
#include <numbers>

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/power.h"
#include "compiler/codegen/sine.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
using Limits = std::numeric_limits<float>;
using mlir::Value;

// Minimax fits for relative error, lowest power first.
// (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2.
constexpr std::array kExpSeries = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836659595F,
                                   0.00138825073F};
// (log(1 + f) - f) / f^2, for 1 + f within a factor of sqrt(2) of 1.
constexpr std::array kLogSeries = {-0.499999881F, 0.333333254F,  -0.250015825F,
                                   0.200019747F,  -0.166090816F, 0.141818136F,
                                   -0.132429853F, 0.129044935F,  -0.0762185603F};
// erf(x) / x as a ratio in x^2, up to where erf(x) rounds to 1.
constexpr std::array kErfAbove = {1.12837911F,    0.19040668F,     0.0527487583F,
                                  0.00376562751F, 0.000284883223F, 2.05008905e-06F};
constexpr std::array kErfBelow = {1.0F,          0.502076268F,   0.114109203F,
                                  0.0149692381F, 0.00116253854F, 3.80917591e-05F};
// (atan(x) / x - 1) / x^2 in x^2, for |x| <= 1, and the same of asin, for |x| <= 1/2.
constexpr std::array kAtanSeries = {-0.333331525F,  0.199937731F, -0.142110556F,  0.106660031F,
                                    -0.0755221024F, 0.043211814F, -0.0163678993F, 0.00292068464F};
constexpr std::array kAsinSeries = {0.166667521F, 0.0749529749F, 0.0454703793F, 0.0241795015F,
                                    0.0421663336F};
constexpr float kHalfPi = std::numbers::pi_v<float> / 2;
// The ratio passes 1 where erf(x) rounds to that, and is well above it here.
constexpr float kErfSaturates = 4.2F;

// ln(2) in two parts. The first is short enough that its product with any exponent is exact.
constexpr float kLn2High = 355.0F / 512;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
constexpr int32_t kMantissaBits = 23;
constexpr float kLogOfSmallestNormal = -87.3366F;  // Rounded down.
constexpr float kExpUnderflows = -87.4F;
constexpr float kExpOverflows = 89;

class FloatMath {
 public:
  FloatMath(KernelBuilder& builder, int lanes) : k_(builder), lanes_(lanes) {}

  // Results too small to be normal numbers are zero, as processors are very slow with those.
  Value Exp(Value x) {
    const auto [half_scale, r] = Reduce(InRange(x));
    // For the smallest normal results, 2^(n - 1) has no exponent field, and so came out as zero.
    const Value at_least_subnormal =
        FromBits(arith::MaxSIOp::create(k_, Bits(half_scale), Integer(1 << (kMantissaBits - 1))));
    return Mul(TwiceExp(r),
               Select(k_, Less(x, Number(kLogOfSmallestNormal)), Number(0), at_least_subnormal));
  }

  Value ExpOfNonPositive(Value x) {
    const auto [half_scale, r] = Reduce(AtLeast(x, kExpUnderflows));
    return Mul(TwiceExp(r), half_scale);
  }

  Value Expm1(Value x) { return WithSignOf(Expm1InRange(InRange(x)), x); }

  Value Sigmoid(Value x) {
    // Negated last, which the multiply-adds that follow do for nothing.
    const Value bounded = AtMost(AtLeast(x, -kExpOverflows), -kExpUnderflows);
    const auto [half_scale, r] = Reduce(arith::NegFOp::create(k_, bounded));
    return Div(Number(1), Fma(TwiceExp(r), half_scale, Number(1)));
  }

  Value Tanh(Value x) {
    const Value magnitude = AtMost(Abs(x), 10);
    const Value half = HalfOfExpm1(Add(magnitude, magnitude));
    return WithSignOf(Div(half, Add(half, Number(1))), x);
  }

  Value Erf(Value x) {
    const Value magnitude = AtMost(Abs(x), kErfSaturates);
    const Value square = Mul(magnitude, magnitude);
    const Value ratio =
        Div(Mul(magnitude, Polynomial(kErfAbove, square)), Polynomial(kErfBelow, square));
    return WithSignOf(AtMost(ratio, 1), x);
  }

  Value Log(Value x) {
    const Value is_subnormal = Less(x, Number(Limits::min()));
    const Value bits = Bits(Select(k_, is_subnormal, Mul(x, Number(1 << kMantissaBits)), x));
    // x = 2^n * (1 + f). Counting from sqrt(1/2) is what centres f on zero.
    const Value from_origin = arith::SubIOp::create(
        k_, bits, Integer(std::bit_cast<int32_t>(1 / std::numbers::sqrt2_v<float>)));
    const Value exponent = arith::ShRSIOp::create(k_, from_origin, Integer(kMantissaBits));
    const Value mantissa = arith::SubIOp::create(
        k_, bits, arith::ShLIOp::create(k_, exponent, Integer(kMantissaBits)));
    const Value f = Sub(FromBits(mantissa), Number(1));
    const Value n = Sub(Convert(k_, exponent, kI32, kF32),
                        Select(k_, is_subnormal, Number(kMantissaBits), Number(0)));
    const Value small = Fma(Mul(f, f), Polynomial(kLogSeries, f), Mul(n, Number(kLn2Low)));
    const Value log = Fma(n, Number(kLn2High), Add(f, small));

    const Value edge =
        Select(k_, Less(x, Number(0)), Number(Limits::quiet_NaN()), Number(-Limits::infinity()));
    const Value finite = Select(k_, Less(Number(0), x), log, edge);
    return Select(k_, Less(x, Number(Limits::infinity())), finite, x);
  }

  Value Log1p(Value x) {
    const Value sum = Add(Number(1), x);
    const Value log = Log(sum);
    // What the addition lost, through the derivative of the logarithm.
    const Value corrected = Add(log, Div(Sub(x, Sub(sum, Number(1))), sum));
    const Value result = Select(k_, Less(Abs(log), Number(Limits::infinity())), corrected, log);
    return WithSignOf(result, x);
  }

  Value Atan(Value x) {
    const Value is_large = Less(Number(1), Abs(x));
    const Value angle =
        OddSeries(kAtanSeries, Select(k_, is_large, Div(Number(1), Abs(x)), Abs(x)));
    return WithSignOf(Select(k_, is_large, Sub(Number(kHalfPi), angle), angle), x);
  }

  Value Atan2(Value y, Value x) {
    const Value is_steep = Less(Abs(x), Abs(y));
    const Value small = Select(k_, is_steep, Abs(x), Abs(y));
    const Value large = Select(k_, is_steep, Abs(y), Abs(x));
    // Two zeros make no angle, and two infinities half a right one.
    const Value slope =
        Select(k_, IsEqual(k_, kF32, small, large),
               Select(k_, Less(Number(0), large), Number(1), large), Div(small, large));
    Value angle = OddSeries(kAtanSeries, slope);
    angle = Select(k_, is_steep, Sub(Number(kHalfPi), angle), angle);
    angle = Select(k_, Less(WithSignOf(Number(1), x), Number(0)), Sub(Number(2 * kHalfPi), angle),
                   angle);
    return WithSignOf(angle, y);
  }

  Value Asin(Value x) {
    const auto [is_large, angle] = ReducedAsin(Abs(x));
    return WithSignOf(Select(k_, is_large, Fma(angle, Number(-2), Number(kHalfPi)), angle), x);
  }

  Value Acos(Value x) {
    const auto [is_large, angle] = ReducedAsin(Abs(x));
    const Value near_end = Select(k_, Less(x, Number(0)),
                                  Fma(angle, Number(-2), Number(2 * kHalfPi)), Add(angle, angle));
    return Select(k_, is_large, near_end, Sub(Number(kHalfPi), WithSignOf(angle, x)));
  }

  Value Sinh(Value x) {
    const Value e = Expm1InRange(AtMost(Abs(x), 10));
    const Value small = Mul(Number(0.5F), Add(e, Div(e, Add(e, Number(1)))));
    return WithSignOf(Select(k_, Less(Abs(x), Number(10)), small, HalfExp(Abs(x))), x);
  }

  Value Cosh(Value x) {
    const Value half = HalfExp(Abs(x));
    return Add(half, Div(Number(0.25F), half));
  }

 private:
  Value OddSeries(std::span<const float> coefficients, Value x) {
    const Value square = Mul(x, x);
    return Fma(Mul(x, square), Polynomial(coefficients, square), x);
  }

  // Beyond a half, it gives half of the angle that is left to a right one.
  std::pair<Value, Value> ReducedAsin(Value x) {
    const Value is_large = Less(Number(0.5F), x);
    const Value root = mlir::math::SqrtOp::create(k_, Fma(x, Number(-0.5F), Number(0.5F)));
    return {is_large, OddSeries(kAsinSeries, Select(k_, is_large, root, x))};
  }

  // e^x / 2, which is finite for a while after e^x has overflowed.
  Value HalfExp(Value x) {
    const Value is_huge = Less(Number(64), x);
    return Mul(Exp(Select(k_, is_huge, Sub(x, Number(1)), x)),
               Select(k_, is_huge, Number(std::numbers::e_v<float> / 2), Number(0.5F)));
  }

  // What `Reduce` takes. Beyond it, e^x is zero or infinite.
  Value InRange(Value x) { return AtMost(AtLeast(x, kExpUnderflows), kExpOverflows); }

  // x = n * ln(2) + r. It gives 2^(n - 1), since 2^n itself may overflow where the result does not.
  std::pair<Value, Value> Reduce(Value x) {
    // This sum has no fraction bits left, and its low bits are the exponent field of 2^(n - 1).
    const Value bias = Number((3 << (kMantissaBits - 1)) + 126);
    const Value biased = Fma(x, Number(std::numbers::log2e_v<float>), bias);
    const Value n = Sub(biased, bias);
    return {FromBits(arith::ShLIOp::create(k_, Bits(biased), Integer(kMantissaBits))),
            Fma(n, Number(-kLn2Low), Fma(n, Number(-kLn2High), x))};
  }

  Value TwiceExp(Value r) {
    std::vector<float> twice = {2, 2};
    for (const float coefficient : kExpSeries) twice.push_back(2 * coefficient);
    return Polynomial(twice, r);
  }

  // It may be +0 where it should be -0.
  Value Expm1InRange(Value x) {
    const Value half = HalfOfExpm1(x);
    return Add(half, half);
  }

  Value HalfOfExpm1(Value x) {
    const auto [half_scale, r] = Reduce(x);
    return Fma(half_scale, Fma(Mul(r, r), Polynomial(kExpSeries, r), r),
               Sub(half_scale, Number(0.5F)));
  }

  Value Polynomial(std::span<const float> coefficients, Value x) {
    return codegen::Polynomial(k_, coefficients, x);
  }

  Value Number(float number) { return k_.Constant(number, lanes_); }
  Value Integer(int32_t number) { return k_.Constant(number, lanes_); }
  Value Bits(Value x) { return arith::BitcastOp::create(k_, k_.TypeOf(kI32, lanes_), x); }
  Value FromBits(Value bits) { return arith::BitcastOp::create(k_, k_.TypeOf(kF32, lanes_), bits); }
  Value Add(Value a, Value b) { return arith::AddFOp::create(k_, a, b); }
  Value Sub(Value a, Value b) { return arith::SubFOp::create(k_, a, b); }
  Value Mul(Value a, Value b) { return arith::MulFOp::create(k_, a, b); }
  Value Div(Value a, Value b) { return arith::DivFOp::create(k_, a, b); }
  Value Fma(Value a, Value b, Value c) { return MultiplyAdd(k_, kF32, a, b, c); }
  Value Less(Value a, Value b) { return IsLess(k_, kF32, a, b); }
  Value Abs(Value x) { return mlir::math::AbsFOp::create(k_, x); }
  Value AtMost(Value x, float limit) { return Combined(k_, Combine::kMin, kF32, x, Number(limit)); }
  Value AtLeast(Value x, float limit) {
    return Combined(k_, Combine::kMax, kF32, x, Number(limit));
  }
  Value WithSignOf(Value magnitude, Value sign) {
    return mlir::math::CopySignOp::create(k_, magnitude, sign);
  }

  KernelBuilder& k_;
  int lanes_;
};

}  // namespace

Value EmitTranscendental(KernelBuilder& k, llvm::StringRef name, DType dtype,
                         const KernelBuilder::Values& operands) {
  const Value x = operands[0];
  const int lanes = KernelBuilder::LanesOf(x);
  if (dtype == kF32) {
    FloatMath math(k, lanes);
    if (name == "exp") return math.Exp(x);
    if (name == "expm1") return math.Expm1(x);
    if (name == "sigmoid") return math.Sigmoid(x);
    if (name == "tanh") return math.Tanh(x);
    if (name == "erf") return math.Erf(x);
    if (name == "log") return math.Log(x);
    if (name == "log1p") return math.Log1p(x);
    if (name == "sin" || name == "cos") return EmitSine(k, x, name == "cos");
    if (name == "tan") return arith::DivFOp::create(k, EmitSine(k, x, false), EmitSine(k, x, true));
    if (name == "atan") return math.Atan(x);
    if (name == "atan2") return math.Atan2(x, operands[1]);
    if (name == "asin") return math.Asin(x);
    if (name == "acos") return math.Acos(x);
    if (name == "sinh") return math.Sinh(x);
    if (name == "cosh") return math.Cosh(x);
    if (name == "pow") return EmitPower(k, x, operands[1]);
  }
  if (name != "sigmoid") return k.CallMath(name, dtype, operands);
  const Value one = k.Constant(1.0, lanes);
  const Value power = k.CallMath("exp", dtype, {arith::NegFOp::create(k, x)});
  return arith::DivFOp::create(k, one, arith::AddFOp::create(k, one, power));
}

Value EmitExpOfNonPositive(KernelBuilder& k, Value x) {
  return FloatMath(k, KernelBuilder::LanesOf(x)).ExpOfNonPositive(x);
}

}  // namespace sluice::codegen
