#include "compiler/dialect/bridge.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

// Primitives cannot fail, so it does no harm to compute one for a loop that never runs.
void HoistFrom(LoopOp loop) {
  const auto is_outside = [&](mlir::Value value) {
    return value.getParentBlock() != loop.getBody();
  };
  for (mlir::Operation& op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
    if (op.getNumRegions() == 0 && mlir::isPure(&op) && llvm::all_of(op.getOperands(), is_outside))
      op.moveBefore(loop);
  }
}

// A view is free only in the kernel that reads it. One that has to be laid out is worth keeping.
void SinkViewsInto(mlir::Block& block) {
  llvm::DenseMap<mlir::Value, mlir::Value> copies;
  mlir::OpBuilder builder = mlir::OpBuilder::atBlockBegin(&block);
  const std::function<void(mlir::OpOperand&)> sink = [&](mlir::OpOperand& use) {
    mlir::Operation* view = use.get().getDefiningOp();
    if (view == nullptr || view->getBlock() == &block || IsLaidOut(view) ||
        !(IsView(view) || IsPositional(view) || IsRecomputed(view)) || NeedsLayout(use))
      return;
    if (!copies.contains(use.get())) {
      mlir::Operation* copy = view->clone();
      llvm::for_each(copy->getOpOperands(), sink);
      copies[use.get()] = builder.insert(copy)->getResult(0);
    }
    use.set(copies[use.get()]);
  };
  for (mlir::Operation& op : block.without_terminator()) {
    if (op.getNumRegions() == 0) llvm::for_each(op.getOpOperands(), sink);
  }
}

}  // namespace

void HoistInvariants(mlir::func::FuncOp function) {
  function.walk(HoistFrom);
  for (mlir::Block* block : BlocksOf(function)) SinkViewsInto(*block);
  EraseDeadOps(function);
}

}  // namespace sluice::ir
