#include "compiler/cpu/kernels/sine.h"

#include <numbers>

#include "compiler/codegen/memory.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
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

mlir::Value Polynomial(KernelBuilder& k, std::span<const float> coefficients, mlir::Value x) {
  mlir::Value sum = k.Constant(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = MultiplyAdd(k, kF32, sum, x, k.Constant(coefficients[i]));
  return sum;
}

mlir::Value OfModerate(KernelBuilder& k, mlir::Value x, bool is_cosine) {
  const int lanes = KernelBuilder::LanesOf(x);
  const auto integer = [&](int32_t number) { return k.Constant(number, lanes); };
  const auto bits = [&](mlir::Value number) {
    return arith::BitcastOp::create(k, k.TypeOf(kI32, lanes), number);
  };
  // x = n * pi / 2 + r. This sum has no fraction bits left, so its low bits are those of n.
  const mlir::Value bias = k.Constant(0x1.8p23F, lanes);
  const mlir::Value biased =
      MultiplyAdd(k, kF32, x, k.Constant(2 * std::numbers::inv_pi_v<float>), bias);
  const mlir::Value n = Convert(k, arith::SubFOp::create(k, biased, bias), kF32, kF64);
  mlir::Value r = Convert(k, x, kF32, kF64);
  for (const double part : {kQuadrantHigh, kQuadrantLow})
    r = MultiplyAdd(k, kF64, n, k.Constant(-part), r);
  r = Convert(k, r, kF64, kF32);

  const mlir::Value square = Combine(k, "mul", kF32, r, r);
  const mlir::Value quadrant = arith::AddIOp::create(k, bits(biased), integer(is_cosine ? 1 : 0));
  const mlir::Value is_odd =
      IsLess(k, kI32, integer(0), arith::AndIOp::create(k, quadrant, integer(1)));
  const mlir::Value value = Select(k, is_odd, Polynomial(k, kCosineSeries, square),
                                   Combine(k, "mul", kF32, r, Polynomial(k, kSineSeries, square)));
  const mlir::Value sign =
      arith::ShLIOp::create(k, arith::AndIOp::create(k, quadrant, integer(2)), integer(30));
  return arith::BitcastOp::create(k, x.getType(), arith::XOrIOp::create(k, bits(value), sign));
}

}  // namespace

mlir::Value EmitSine(KernelBuilder& k, mlir::Value x, bool is_cosine,
                     llvm::function_ref<mlir::Value()> exactly) {
  const int lanes = KernelBuilder::LanesOf(x);
  const mlir::Value moderate = OfModerate(k, x, is_cosine);
  const mlir::Value is_huge =
      IsLess(k, kF32, k.Constant(kLargest), mlir::math::AbsFOp::create(k, x));
  const mlir::Value has_huge =
      lanes == 1 ? is_huge
                 : mlir::vector::ReductionOp::create(k, mlir::vector::CombiningKind::OR, is_huge);
  const mlir::Value result = k.Scratch(kF32, lanes);
  const Index lane = k.indices().Lane(lanes);
  Store(k, result, kF32, lane, moderate);
  k.If(has_huge, [&] { Store(k, result, kF32, lane, Select(k, is_huge, exactly(), moderate)); });
  return Load(k, result, kF32, lane);
}

}  // namespace sluice::cpu
