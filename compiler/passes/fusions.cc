#include "compiler/passes/fusions.h"

#include "compiler/dialect/bridge.h"
#include "mlir/IR/IRMapping.h"

namespace sluice::ir {

FusionOp MakeFusion(mlir::OpBuilder& builder, mlir::ValueRange results,
                    llvm::ArrayRef<mlir::Operation*> ops) {
  const mlir::Location location = results[0].getLoc();
  auto fusion =
      FusionOp::create(builder, location, results.getTypes(), mlir::ValueRange(), nullptr, nullptr);
  mlir::Block& body = fusion.getRegion().emplaceBlock();
  mlir::OpBuilder inside = mlir::OpBuilder::atBlockEnd(&body);
  mlir::IRMapping copies;
  llvm::SmallVector<mlir::Value> inputs;
  const auto bring_in = [&](mlir::Value value) {
    if (copies.contains(value)) return copies.lookup(value);
    if (SplatValue(value)) {
      inside.clone(*value.getDefiningOp(), copies);
    } else {
      inputs.push_back(value);
      copies.map(value, body.addArgument(value.getType(), value.getLoc()));
    }
    return copies.lookup(value);
  };
  for (mlir::Operation* op : ops) {
    llvm::for_each(op->getOperands(), bring_in);
    inside.clone(*op, copies);
  }
  YieldOp::create(inside, location, llvm::map_to_vector(results, bring_in));
  fusion->setOperands(inputs);
  return fusion;
}

bool ReadsInStep(FusionOp fusion, mlir::Value input) {
  llvm::DenseSet<mlir::Value> dependent;
  for (const auto [outer, inner] :
       llvm::zip_equal(fusion.getInputs(), fusion.getBody()->getArguments())) {
    if (outer == input) dependent.insert(inner);
  }
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    for (mlir::OpOperand& operand : op.getOpOperands()) {
      if (!dependent.contains(operand.get())) continue;
      const bool is_table = IsScatter(&op) && operand.getOperandNumber() == 0;
      if (!IsElementwise(&op) && !mlir::isa<ReshapeOp>(op) && !is_table) return false;
      dependent.insert(op.getResult(0));
    }
  }
  return true;
}

bool IsUsedOnlyFrom(mlir::Operation* op, mlir::Operation* point) {
  return llvm::none_of(op->getUsers(), [&](mlir::Operation* user) {
    return point->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(point);
  });
}

}  // namespace sluice::ir
