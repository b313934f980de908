#include <cmath>

#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"

namespace sluice::ir {
namespace {

// Zeros of different signs count as different, as x + 0.0 is not x when x is -0.0.
bool IsAll(mlir::Value tensor, double number) {
  const std::optional<Tensor> splat = SplatValue(tensor);
  return splat && splat->IdenticalTo(Tensor(number).Cast(splat->dtype()));
}

mlir::Value DropNeutralOperand(mlir::Operation* op, TensorBuilder&) {
  if (!mlir::isa<AddOp, SubOp, MulOp, DivOp, PowOp>(op)) return nullptr;
  const double zero = mlir::isa<AddOp>(op) ? -0.0 : 0.0;
  const double neutral = mlir::isa<AddOp, SubOp>(op) ? zero : 1;
  if (IsAll(op->getOperand(1), neutral)) return op->getOperand(0);
  if (mlir::isa<AddOp, MulOp>(op) && IsAll(op->getOperand(0), neutral)) return op->getOperand(1);
  return nullptr;
}

mlir::Value ExpandSmallPowers(PowOp op, TensorBuilder& build) {
  const mlir::Value x = op.getLhs();
  const DType dtype = DTypeOf(x);
  if (IsAll(op.getRhs(), 2)) return build.Binary<MulOp>(x, x);
  if (!IsHalf(dtype) && IsAll(op.getRhs(), 3))
    return build.Binary<MulOp>(build.Binary<MulOp>(x, x), x);
  if (!IsFloat(dtype)) return nullptr;
  if (IsAll(op.getRhs(), -1)) return build.Binary<DivOp>(build.Splat(1, dtype, SizesOf(x)), x);
  if (!IsAll(op.getRhs(), 0.5)) return nullptr;
  // Unlike the square root, the power is positive for -0.0 and for minus infinity.
  const mlir::Value magnitude = build.Make<AbsOp>(SizesOf(x), x);
  const mlir::Value lowest = build.Splat(-INFINITY, dtype, SizesOf(x));
  const mlir::Value radicand = build.Select(build.Compare<EqualOp>(x, lowest), magnitude, x);
  return build.Make<AbsOp>(SizesOf(x), build.Make<SqrtOp>(SizesOf(x), radicand));
}

mlir::Value SelectByConstant(SelectOp op, TensorBuilder&) {
  const std::optional<Tensor> condition = SplatValue(op.getCondition());
  if (!condition) return nullptr;
  return condition->item<bool>() ? op.getIfTrue() : op.getIfFalse();
}

// x + scatter(zeros, ...) becomes scatter(x, ...), so that a sum of sparse gradients costs only the
// rows that they touch. It keeps a -0.0 that the sum would have made 0.0.
mlir::Value ScatterIntoSum(AddOp op, TensorBuilder& build) {
  for (auto [other, term] : {std::pair<mlir::Value, mlir::Value>(op.getLhs(), op.getRhs()),
                             {op.getRhs(), op.getLhs()}}) {
    if (auto reshape = term.getDefiningOp<ReshapeOp>(); reshape && term.hasOneUse())
      term = reshape.getInput();
    auto scatter = term.getDefiningOp<ScatterOp>();
    if (!scatter || !term.hasOneUse() || scatter->getBlock() != op->getBlock() ||
        scatter.getCombiner() != Combine::kAdd || !IsAll(scatter.getInput(), 0) ||
        IsHalf(DTypeOf(op))) {
      continue;
    }
    const mlir::Value table = build.Reshape(other, SizesOf(scatter));
    return build.Reshape(
        build.Like(scatter, {table, scatter.getIndices(), scatter.getUpdates()}, scatter.getType()),
        SizesOf(op));
  }
  return nullptr;
}

// f(broadcast(a), broadcast(b)) becomes broadcast(f(a, b)): less work, and constants meet.
mlir::Value ComputeBeforeBroadcasting(mlir::Operation* op, TensorBuilder& build) {
  if (!IsElementwise(op)) return nullptr;
  const Sizes full = SizesOf(op->getResult(0));
  Sizes needed;
  for (const mlir::Value operand : op->getOperands()) {
    if (SplatValue(operand)) continue;
    auto broadcast = operand.getDefiningOp<BroadcastOp>();
    if (!broadcast) return nullptr;
    const Sizes dims = SizesOf(broadcast.getInput());
    if (dims.size() > needed.size()) needed.insert(needed.begin(), dims.size() - needed.size(), 1);
    for (auto [size, given] : llvm::zip(llvm::reverse(needed), llvm::reverse(dims))) {
      if (!Same(given, 1)) size = given;
    }
  }
  if (Same(Product(needed), Product(full)) || Same(Product(full), 0)) return nullptr;

  llvm::SmallVector<mlir::Value> operands;
  for (const mlir::Value operand : op->getOperands()) {
    const std::optional<Tensor> splat = SplatValue(operand);
    operands.push_back(splat ? build.Splat(*splat, splat->dtype(), needed)
                             : build.Broadcast(operand.getDefiningOp()->getOperand(0), needed));
  }
  return build.Broadcast(build.Like(op, operands, Resized(op->getResult(0), needed)), full);
}

}  // namespace

void AddArithmeticPatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, DropNeutralOperand);
  AddRewrite(patterns, ExpandSmallPowers);
  AddRewrite(patterns, SelectByConstant);
  AddRewrite(patterns, ScatterIntoSum);
  AddRewrite(patterns, ComputeBeforeBroadcasting);
}

}  // namespace sluice::ir
