// The logarithm and the exponential are taken in f64, whose spare bits absorb what the exponent
// multiplies their errors by.

#include "compiler/codegen/power.h"

#include <bit>
#include <limits>
#include <numbers>

#include "compiler/codegen/arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
using mlir::Value;

constexpr int64_t kMantissaBits = 52;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Taylor's series of 2 atanh(s) / s in s^2, and of e^r.
constexpr std::array kLogSeries = {2.0,     2.0 / 3,  2.0 / 5,  2.0 / 7,
                                   2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15};
constexpr std::array kExpSeries = {1.0,         1.0,          1.0 / 2,      1.0 / 6,
                                   1.0 / 24,    1.0 / 120,    1.0 / 720,    1.0 / 5040,
                                   1.0 / 40320, 1.0 / 362880, 1.0 / 3628800};

Value As(KernelBuilder& k, DType dtype, Value x) {
  return arith::BitcastOp::create(k, k.TypeOf(dtype, KernelBuilder::LanesOf(x)), x);
}

// Of a positive, finite number. x = 2^n * m, with m within a factor of sqrt(2) of 1.
Value Log(KernelBuilder& k, Value x) {
  const int lanes = KernelBuilder::LanesOf(x);
  const Value shift = k.Constant(kMantissaBits, lanes);
  const Value origin = k.Constant(std::bit_cast<int64_t>(1 / std::numbers::sqrt2), lanes);
  const Value n =
      arith::ShRSIOp::create(k, arith::SubIOp::create(k, As(k, kI64, x), origin), shift);
  const Value m =
      As(k, kF64, arith::SubIOp::create(k, As(k, kI64, x), arith::ShLIOp::create(k, n, shift)));
  const Value s = arith::DivFOp::create(k, Combined(k, Combine::kAdd, kF64, m, k.Constant(-1.0)),
                                        Combined(k, Combine::kAdd, kF64, m, k.Constant(1.0)));
  const Value series = Polynomial<double>(k, kLogSeries, Combined(k, Combine::kMul, kF64, s, s));
  return MultiplyAdd(k, kF64, Convert(k, Convert(k, n, kI64, kI32), kI32, kF64),
                     k.Constant(std::numbers::ln2), Combined(k, Combine::kMul, kF64, s, series));
}

// It is exact enough wherever the result is within the range of f32.
Value Exp(KernelBuilder& k, Value x) {
  const int lanes = KernelBuilder::LanesOf(x);
  x = Combined(k, Combine::kMin, kF64, Combined(k, Combine::kMax, kF64, x, k.Constant(-200.0)),
               k.Constant(200.0));
  // This sum has no fraction bits left, and its low bits are the exponent field of 2^n.
  const Value bias = k.Constant(0x1.8p52 + 1023, lanes);
  const Value biased = MultiplyAdd(k, kF64, x, k.Constant(std::numbers::log2e), bias);
  const Value r = MultiplyAdd(k, kF64, arith::SubFOp::create(k, biased, bias),
                              k.Constant(-std::numbers::ln2), x);
  const Value scale =
      arith::ShLIOp::create(k, As(k, kI64, biased), k.Constant(kMantissaBits, lanes));
  return Combined(k, Combine::kMul, kF64, Polynomial<double>(k, kExpSeries, r), As(k, kF64, scale));
}

}  // namespace

Value EmitPower(KernelBuilder& k, Value x, Value y) {
  const auto is = [&](Value value, float number) {
    return IsEqual(k, kF32, value, k.Constant(number));
  };
  const auto has_fraction = [&](Value value) {
    return IsLess(k, kF32, mlir::math::FloorOp::create(k, value), value);
  };
  const Value magnitude = mlir::math::AbsFOp::create(k, x);
  const Value is_finite = IsLess(k, kF32, magnitude, k.Constant(kInfinity));
  const Value wide = Convert(k, magnitude, kF32, kF64);
  const Value log =
      Select(k, is(x, 0), k.Constant(-double{kInfinity}), Select(k, is_finite, Log(k, wide), wide));
  Value power = Convert(k, Exp(k, Combined(k, Combine::kMul, kF64, log, Convert(k, y, kF32, kF64))),
                        kF64, kF32);

  const Value is_fraction = has_fraction(y);
  const Value is_odd = Select(k, is_fraction, k.Constant(false),
                              has_fraction(Combined(k, Combine::kMul, kF32, y, k.Constant(0.5F))));
  power = Select(k, is_odd, mlir::math::CopySignOp::create(k, power, x), power);
  const Value is_undefined =
      And(k, is_fraction, And(k, is_finite, IsLess(k, kF32, x, k.Constant(0.0F))));
  power = Select(k, is_undefined, k.Constant(std::numeric_limits<float>::quiet_NaN()), power);
  const Value is_one = Or(k, Or(k, is(y, 0), is(x, 1)),
                          And(k, is(x, -1), is(mlir::math::AbsFOp::create(k, y), kInfinity)));
  return Select(k, is_one, k.Constant(1.0F), power);
}

}  // namespace sluice::codegen
