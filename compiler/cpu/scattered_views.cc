#include "compiler/cpu/scattered_views.h"

#include "compiler/codegen/reads.h"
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
void LayOutHeads(mlir::OpOperand& use, size_t keys_axis) {
  codegen::IndexContext indices;
  const codegen::Position at = indices.Variables(ir::SizesOf(use.get()));
  if (at[keys_axis].is_constant() ||
      Same(codegen::OffsetInSource(use.get(), at).CoefficientOf(at[keys_axis].AsTerm()),
           SizeAt(use.get(), keys_axis == 1 ? 2 : 1)))
    return;
  mlir::OpBuilder builder(use.getOwner());
  ir::TensorBuilder build(builder, use.getOwner()->getLoc());
  const Dims order = keys_axis == 1 ? Dims{0, 1, 2} : Dims{0, 2, 1};
  use.set(build.Transpose(LaidOut(build.Transpose(use.get(), order)), order));
}

}  // namespace

void LayOutScatteredViews(mlir::func::FuncOp function, const Target& target) {
  function.walk([&](mlir::Operation* op) {
    if (auto gather = mlir::dyn_cast<ir::GatherOp>(op)) LayOutTable(gather, target);
    if (mlir::isa<ir::TiledMatMulOp, ir::AttentionOp>(op) &&
        Estimate(SizeAt(op->getOperand(0), 1)) >= kManyQueries)
      LayOutHeads(op->getOpOperand(1), mlir::isa<ir::AttentionOp>(op) ? 2 : 1);
  });
}

}  // namespace sluice::cpu
