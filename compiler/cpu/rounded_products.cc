#include "compiler/cpu/rounded_products.h"

#include "compiler/codegen/reads.h"
#include "compiler/cpu/packing.h"
#include "compiler/passes/quantized_operand.h"
#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;
using ir::TensorBuilder;

// A smaller product gains less than rounding its operands costs.
constexpr int64_t kLeastExtent = 32;

// It is rounded beneath its views, as a convolution's windows repeat each pixel.
mlir::Value Rounded(mlir::Value operand, TensorBuilder& build) {
  const ir::Viewed viewed = ir::Viewed::Beneath(operand, {}, /*with_padding=*/true);
  return viewed.Of(build.Cast(viewed.source, kBF16), build);
}

// Each two rows of [b, k, n] as one row of words. A kernel has no quick view that interleaves them.
mlir::Value PairedRows(mlir::Value matrices, TensorBuilder& build) {
  const Sizes sizes = {SizeAt(matrices, 0), SizeAt(matrices, 1) / 2, SizeAt(matrices, 2)};
  const auto bits = [&](int64_t first) {
    const mlir::Value rows = build.Slice(matrices, {0, first, 0}, {1, 2, 1}, sizes);
    return build.Cast(build.MakeOfType<ir::BitcastOp>(kU16, sizes, build.Cast(rows, kBF16)), kU32);
  };
  const mlir::Value high = build.Binary<ir::MulOp>(bits(1), build.Splat(1 << 16, kU32, sizes));
  return build.Binary<ir::OrOp>(high, bits(0));
}

}  // namespace

mlir::Value MatMulInBFloat16(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  const DType dtype = ir::DTypeOf(op);
  mlir::Value lhs = op.getLhs();
  mlir::Value rhs = op.getRhs();
  const Size depth = SizeAt(lhs, 2);
  if (!target.multiplies_bf16 || (dtype != kF32 && dtype != kBF16) ||
      Estimate(SizeAt(op, 2)) < kLeastExtent || Estimate(depth) < kLeastExtent)
    return nullptr;
  const bool has_pairs = HasRuns(lhs, 2, 2);
  const bool repeats =
      Estimate(ir::TotalSize(lhs)) > Estimate(ir::TotalSize(codegen::SourceOf(lhs)));
  if ((repeats && !has_pairs) || (PacksEachTime(op) && Estimate(SizeAt(op, 1)) < kLeastExtent))
    return nullptr;

  lhs = has_pairs ? Rounded(lhs, build) : build.Cast(lhs, kBF16);
  if (ir::IsReadOnly(rhs)) {
    return build.Cast(ProductOfWords(lhs, Rounded(rhs, build), ir::SizesOf(op), build, target),
                      dtype);
  }
  if (HasRuns(rhs, 1, 2)) rhs = LaidOut(rhs);
  const Size spare = (2 * CeilDiv(depth, 2)) - depth;
  lhs = build.Pad(lhs, {0, 0, 0}, {0, 0, spare});
  rhs = Panels(PairedRows(build.Pad(rhs, {0, 0, 0}, {0, spare, 0}), build), build, target);
  return build.Cast(build.MakeOfType<ir::PackedMatMulOp>(
                        kF32, ir::SizesOf(op), HasRuns(lhs, 2, 2) ? lhs : LaidOut(lhs), rhs),
                    dtype);
}

}  // namespace sluice::cpu
