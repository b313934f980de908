#include "compiler/dialect/bridge.h"
#include "compiler/passes/fusion_plan.h"
#include "compiler/passes/passes.h"
#include "mlir/IR/IRMapping.h"

namespace sluice::ir {
namespace {

// A fusion that computes `result` with copies of `ops`, given from the last to the first.
FusionOp MakeFusion(mlir::OpBuilder& builder, mlir::Value result,
                    llvm::ArrayRef<mlir::Operation*> ops) {
  auto fusion = FusionOp::create(builder, result.getLoc(), result.getType(), mlir::ValueRange(),
                                 nullptr, nullptr, nullptr);
  mlir::Block& body = fusion.getRegion().emplaceBlock();
  mlir::OpBuilder inside = mlir::OpBuilder::atBlockEnd(&body);
  mlir::IRMapping copies;
  llvm::SmallVector<mlir::Value> inputs;
  const auto bring_in = [&](mlir::Value value) {
    if (copies.contains(value)) return;
    if (SplatValue(value)) {
      inside.clone(*value.getDefiningOp(), copies);
    } else {
      inputs.push_back(value);
      copies.map(value, body.addArgument(value.getType(), value.getLoc()));
    }
  };
  for (mlir::Operation* op : llvm::reverse(ops)) {
    llvm::for_each(op->getOperands(), bring_in);
    inside.clone(*op, copies);
  }
  bring_in(result);
  YieldOp::create(inside, result.getLoc(), copies.lookup(result));
  fusion->setOperands(inputs);
  return fusion;
}

// A feed, a constant or a repeat has to be copied to its place among the results.
void CopyOtherResults(mlir::OpBuilder& builder, mlir::Operation* terminator) {
  builder.setInsertionPoint(terminator);
  llvm::DenseSet<mlir::Value> taken;
  for (mlir::OpOperand& result : terminator->getOpOperands()) {
    const mlir::Value value = result.get();
    if (NumElements(value) == 0 || (value.getDefiningOp<FusionOp>() && taken.insert(value).second))
      continue;
    result.set(MakeFusion(builder, value, {}));
  }
}

}  // namespace

void Fuse(mlir::func::FuncOp function) {
  mlir::Block& body = function.front();
  mlir::OpBuilder builder(function.getContext());
  // The groups come last first, so a root's users are in fusions by the time that it is replaced.
  for (const FusionGroup& group : PlanFusion(body)) {
    mlir::Operation* root = group.ops.front();
    builder.setInsertionPoint(root);
    FusionOp fusion = MakeFusion(builder, root->getResult(0), group.ops);
    fusion.setRows(group.rows);
    root->replaceAllUsesWith(fusion);
  }
  CopyOtherResults(builder, body.getTerminator());
  for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(body))) {
    if (mlir::isOpTriviallyDead(&op)) op.erase();
  }
}

}  // namespace sluice::ir
