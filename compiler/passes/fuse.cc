#include "compiler/passes/fusion_plan.h"
#include "compiler/passes/fusions.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {

void Fuse(mlir::func::FuncOp function) {
  mlir::OpBuilder builder(function.getContext());
  for (mlir::Block* block : BlocksOf(function)) {
    // The groups come last first, so a root's users are in fusions by the time that it is replaced.
    for (const FusionGroup& group : PlanFusion(*block)) {
      mlir::Operation* root = group.ops.front();
      builder.setInsertionPoint(root);
      FusionOp fusion =
          MakeFusion(builder, root->getResults(), llvm::to_vector(llvm::reverse(group.ops)));
      if (group.rows) {
        fusion.setRows(group.rows->example());
        SetOpenAttribute(fusion, {*group.rows});
      }
      root->replaceAllUsesWith(fusion);
    }
  }
  EraseDeadOps(function);
}

}  // namespace sluice::ir
