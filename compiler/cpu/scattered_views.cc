#include "compiler/cpu/scattered_views.h"

#include "compiler/codegen/reads.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/packing.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;

// An element that is read on its own costs as much as copying at least so many.
constexpr int64_t kScatteredCost = 4;
// Each block of queries reads all the keys and values again.
constexpr int64_t kManyQueries = 256;

void LayOutTable(ir::GatherOp op, const Target& target) {
  const mlir::Value table = op.getInput();
  mlir::Value source = codegen::SourceOf(table);
  const Size width = SizeAt(table, 3);
  if (!width.is_constant() || width < target.Lanes(ir::DTypeOf(op)) ||
      !Same(ir::TotalSize(source), ir::TotalSize(table)) ||
      !ir::WithoutReshapes(table).getDefiningOp<ir::TransposeOp>() || HasRuns(table, 3, width))
    return;
  const bool is_repeated =
      mlir::isa<ir::LoopOp>(op->getParentOp()) && source.getParentBlock() != op->getBlock();
  const int64_t gathered = Estimate(ir::TotalSize(op)) * (is_repeated ? kScatteredCost : 1);
  if (gathered * kScatteredCost >= Estimate(ir::TotalSize(table))) LaidOut(table);
}

// Rows with gaps between them fall into a few sets of the caches, and evict one another.
mlir::Value ValuesTogether(mlir::Value values, ir::TensorBuilder& build) {
  codegen::IndexContext indices;
  const codegen::Position at = indices.Variables(ir::SizesOf(values));
  if (at[2].is_constant() ||
      Same(codegen::OffsetInSource(values, at).CoefficientOf(at[2].AsTerm()), SizeAt(values, 1)))
    return values;
  return build.Transpose(LaidOut(build.Transpose(values, {0, 2, 1})), {0, 2, 1});
}

// Otherwise each block of queries would transpose them for itself.
mlir::Value KeysTransposed(mlir::Value keys, ir::TensorBuilder& build, const Target& target) {
  const Sizes sizes = ir::SizesOf(keys);
  const int64_t lanes = target.Lanes(kF32);
  const Size padded = PaddedKeyCount(sizes[1], target);
  keys = build.Pad(keys, {0, 0, 0}, {0, padded - sizes[1], 0});
  keys = build.Reshape(keys, {sizes[0], padded / lanes, lanes, sizes[2]});
  keys = build.Transpose(LaidOut(build.Transpose(keys, {0, 1, 3, 2})), {0, 1, 3, 2});
  return build.Slice(build.Reshape(keys, {sizes[0], padded, sizes[2]}), {0, 0, 0}, sizes);
}

}  // namespace

void LayOutScatteredViews(mlir::func::FuncOp function, const Target& target) {
  function.walk([&](mlir::Operation* op) {
    if (auto gather = mlir::dyn_cast<ir::GatherOp>(op)) LayOutTable(gather, target);
    if (!mlir::isa<ir::TiledMatMulOp, ir::AttentionOp>(op) ||
        Estimate(SizeAt(op->getOperand(0), 1)) < kManyQueries)
      return;
    mlir::OpBuilder builder(op);
    ir::TensorBuilder build(builder, op->getLoc());
    op->setOperand(1, mlir::isa<ir::AttentionOp>(op)
                          ? ValuesTogether(op->getOperand(1), build)
                          : KeysTransposed(op->getOperand(1), build, target));
  });
}

}  // namespace sluice::cpu
