#include "compiler/codegen/sine.h"

#include <numbers>

#include "compiler/codegen/arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;

// Taylor's series of sin(r) / r and of cos(r) in r^2, lowest power first, for |r| up to pi / 4.
constexpr std::array kSineSeries = {1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880};
constexpr std::array kCosineSeries = {1.0F,        -1.0F / 2,    1.0F / 24,
                                      -1.0F / 720, 1.0F / 40320, -1.0F / 3628800};

constexpr float kLargest = 1 << 17;
// Half of pi in two parts. The first is short enough that its multiples below that are exact.
constexpr double kQuadrantHigh = 0x1.921fb544p0;
constexpr double kQuadrantLow = 0x1.0b4611a626331p-34;

// The bits of 2 / pi, in pieces whose products with an f32 are exact.
constexpr std::array kTwoOverPi = {0xa2f9836p-28,  0xe4e4415p-56,  0x29fc275p-84,  0x7d1f534p-112,
                                   0xddc0db6p-140, 0x295993cp-168, 0x439041fp-196, 0xe5163abp-224};

// x = n * pi / 2 + r. Each of these gives an i32 with the low bits of n, and r as an f32.
KernelBuilder::Values ReduceModerate(KernelBuilder& k, mlir::Value x) {
  const int lanes = KernelBuilder::LanesOf(x);
  // This sum has no fraction bits left, so its low bits are those of n.
  const mlir::Value bias = k.Constant(0x1.8p23F, lanes);
  const mlir::Value biased =
      MultiplyAdd(k, kF32, x, k.Constant(2 * std::numbers::inv_pi_v<float>), bias);
  const mlir::Value n = Convert(k, arith::SubFOp::create(k, biased, bias), kF32, kF64);
  mlir::Value r = Convert(k, x, kF32, kF64);
  for (const double part : {kQuadrantHigh, kQuadrantLow})
    r = MultiplyAdd(k, kF64, n, k.Constant(-part), r);
  return {arith::BitcastOp::create(k, k.TypeOf(kI32, lanes), biased), Convert(k, r, kF64, kF32)};
}

// After Payne and Hanek: whole turns are dropped from each product, and whole quadrants from the
// sum.
KernelBuilder::Values ReduceHuge(KernelBuilder& k, mlir::Value x) {
  const int lanes = KernelBuilder::LanesOf(x);
  const auto round = [&](mlir::Value value) { return mlir::math::RoundEvenOp::create(k, value); };
  const auto times = [&](mlir::Value value, double factor) {
    return Combined(k, Combine::kMul, kF64, value, k.Constant(factor));
  };
  mlir::Value n = k.Constant(0.0, lanes);
  mlir::Value r = n;
  for (const double piece : kTwoOverPi) {
    const mlir::Value product = times(Convert(k, x, kF32, kF64), piece);
    r = arith::AddFOp::create(
        k, r, MultiplyAdd(k, kF64, round(times(product, 0.25)), k.Constant(-4.0), product));
    const mlir::Value whole = round(r);
    n = arith::AddFOp::create(k, n, whole);
    r = arith::SubFOp::create(k, r, whole);
  }
  return {Convert(k, n, kF64, kI32), Convert(k, times(r, std::numbers::pi / 2), kF64, kF32)};
}

}  // namespace

mlir::Value EmitSine(KernelBuilder& k, mlir::Value x, bool is_cosine) {
  const int lanes = KernelBuilder::LanesOf(x);
  const auto integer = [&](int32_t number) { return k.Constant(number, lanes); };
  const KernelBuilder::Values moderate = ReduceModerate(k, x);
  const mlir::Value is_huge =
      IsLess(k, kF32, k.Constant(kLargest), mlir::math::AbsFOp::create(k, x));
  const KernelBuilder::Values reduced = k.ReplaceIf(InAnyLane(k, is_huge), moderate, [&] {
    const KernelBuilder::Values huge = ReduceHuge(k, x);
    return KernelBuilder::Values{Select(k, is_huge, huge[0], moderate[0]),
                                 Select(k, is_huge, huge[1], moderate[1])};
  });

  const mlir::Value r = reduced[1];
  const mlir::Value square = Combined(k, Combine::kMul, kF32, r, r);
  const mlir::Value quadrant = arith::AddIOp::create(k, reduced[0], integer(is_cosine ? 1 : 0));
  const mlir::Value is_odd =
      IsLess(k, kI32, integer(0), arith::AndIOp::create(k, quadrant, integer(1)));
  const mlir::Value value =
      Select(k, is_odd, Polynomial<float>(k, kCosineSeries, square),
             Combined(k, Combine::kMul, kF32, r, Polynomial<float>(k, kSineSeries, square)));
  const mlir::Value sign =
      arith::ShLIOp::create(k, arith::AndIOp::create(k, quadrant, integer(2)), integer(30));
  const mlir::Value bits = arith::BitcastOp::create(k, sign.getType(), value);
  return arith::BitcastOp::create(k, x.getType(), arith::XOrIOp::create(k, bits, sign));
}

}  // namespace sluice::codegen
