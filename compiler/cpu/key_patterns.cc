#include "compiler/cpu/key_patterns.h"

#include "compiler/dialect/bridge.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;
using ir::SizesOf;

constexpr float kLeastScale = 0x1p-8F;
constexpr int64_t kFewRows = 8;

}  // namespace

mlir::Value ScaleQueriesNotKeys(ir::MatMulOp op, ir::TensorBuilder& build) {
  mlir::Value keys = ir::WithoutReshapes(op.getRhs());
  auto outer = keys.getDefiningOp<ir::TransposeOp>();
  auto product = ir::WithoutReshapes(outer ? outer.getInput() : keys).getDefiningOp<ir::MulOp>();
  if (!product || !product->hasOneUse() || ir::DTypeOf(op) != kF32) return nullptr;
  const std::optional<Tensor> scale = ir::SplatValue(product.getRhs());
  const bool is_safe = scale && scale->item<float>() >= kLeastScale && scale->item<float>() <= 1;
  if (!is_safe ||
      (!outer && !ir::WithoutReshapes(product.getLhs()).getDefiningOp<ir::TransposeOp>()))
    return nullptr;
  keys = product.getLhs();
  if (outer)
    keys = build.Transpose(build.Reshape(keys, SizesOf(outer.getInput())), outer.getPermutation());
  const mlir::Value queries =
      build.Binary<ir::MulOp>(op.getLhs(), build.Splat(*scale, kF32, SizesOf(op.getLhs())));
  return build.Make<ir::MatMulOp>(SizesOf(op), queries, build.Reshape(keys, SizesOf(op.getRhs())));
}

mlir::Value ShareRepeatedHeads(ir::MatMulOp op, ir::TensorBuilder& build) {
  auto transpose = op.getRhs().getDefiningOp<ir::TransposeOp>();
  if (transpose && transpose.getPermutation() != llvm::ArrayRef<int64_t>{0, 2, 1}) return nullptr;
  const mlir::Value matrices = transpose ? transpose.getInput() : op.getRhs();
  auto repeated = ir::WithoutReshapes(matrices).getDefiningOp<ir::BroadcastOp>();
  if (!repeated || ir::RankOf(repeated.getInput()) < 3 || !AlwaysLess(SizeAt(op, 1), kFewRows))
    return nullptr;
  const mlir::Value source = repeated.getInput();
  const Size group = SizeAt(repeated, -3);
  const Sizes matrix = {SizeAt(matrices, 1), SizeAt(matrices, 2)};
  if (Same(group, 1) || !Same(SizeAt(source, -3), 1) ||
      !Same(ir::TotalSize(source) * group, ir::TotalSize(repeated)) ||
      !Same(Sizes{SizeAt(source, -2), SizeAt(source, -1)}, matrix))
    return nullptr;
  const Sizes sizes = SizesOf(source);
  const Size batch = ir::Product(std::span(sizes).first(sizes.size() - 3));
  mlir::Value rhs = build.Reshape(source, {batch, matrix[0], matrix[1]});
  if (transpose) rhs = build.Transpose(rhs, {0, 2, 1});
  const Size rows = group * SizeAt(op, 1);
  const mlir::Value lhs = build.Reshape(op.getLhs(), {batch, rows, SizeAt(op.getLhs(), 2)});
  return build.Reshape(build.Make<ir::MatMulOp>({batch, rows, SizeAt(op, 2)}, lhs, rhs),
                       SizesOf(op));
}

}  // namespace sluice::cpu
