#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"

namespace sluice::ir {
namespace {

bool KeepsOrder(mlir::Operation* op) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(op->getOperand(0));
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) {
    return llvm::is_sorted(llvm::filter_to_vector(transpose.getPermutation(),
                                                  [&](int64_t axis) { return dims[axis] != 1; }));
  }
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) {
    return llvm::all_of(slice.getStarts(), [](int64_t start) { return start == 0; });
  }
  if (auto windows = mlir::dyn_cast<WindowsOp>(op)) {
    return windows.getDilation() == 1 &&
           (windows.getStride() == windows.getSize() || DimsOf(windows)[windows.getAxis()] == 1);
  }
  if (mlir::isa<CastOp>(op)) return DTypeOf(op->getOperand(0)) == DTypeOf(op->getResult(0));
  return mlir::isa<BroadcastOp, PadOp, ConcatOp, ReduceOp>(op);
}

// An op that keeps every element, in order, is at most a reshape.
mlir::Value ReduceToReshape(mlir::Operation* op, TensorBuilder& build) {
  if (op->getNumOperands() == 0 ||
      NumElements(op->getOperand(0)) != NumElements(op->getResult(0)) || !KeepsOrder(op)) {
    return nullptr;
  }
  return build.Reshape(op->getOperand(0), DimsOf(op->getResult(0)));
}

mlir::Value MergeReshapes(ReshapeOp op, TensorBuilder& build) {
  if (op.getType() == op.getInput().getType()) return op.getInput();
  auto inner = op.getInput().getDefiningOp<ReshapeOp>();
  return inner ? build.Reshape(inner.getInput(), DimsOf(op)) : nullptr;
}

mlir::Value MergeBroadcasts(BroadcastOp op, TensorBuilder& build) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  return inner ? build.Broadcast(inner.getInput(), DimsOf(op)) : nullptr;
}

mlir::Value MergeTransposes(TransposeOp op, TensorBuilder& build) {
  auto inner = op.getInput().getDefiningOp<TransposeOp>();
  if (!inner) return nullptr;
  Dims permutation;
  for (const int64_t axis : op.getPermutation())
    permutation.push_back(inner.getPermutation()[axis]);
  return build.Transpose(inner.getInput(), permutation);
}

mlir::Value MergeSlices(SliceOp op, TensorBuilder& build) {
  auto inner = op.getInput().getDefiningOp<SliceOp>();
  if (!inner) return nullptr;
  Dims starts = inner.getStarts();
  Dims strides = inner.getStrides();
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    starts[axis] += op.getStarts()[axis] * strides[axis];
    strides[axis] = DimsOf(op)[axis] > 1 ? strides[axis] * op.getStrides()[axis] : 1;
  }
  return build.Make<SliceOp>(DimsOf(op), inner.getInput(), starts, strides);
}

// A slice that lies within one part, as when an unrolled loop unstacks what it has stacked.
mlir::Value SlicePart(SliceOp op, TensorBuilder& build) {
  auto concat = op.getInput().getDefiningOp<ConcatOp>();
  if (!concat) return nullptr;
  const size_t axis = concat.getAxis();
  const int64_t reach = (DimsOf(op)[axis] - 1) * op.getStrides()[axis];
  Dims starts = op.getStarts();
  for (const mlir::Value part : concat.getParts()) {
    const auto [first, last] = std::minmax({starts[axis], starts[axis] + reach});
    if (first >= 0 && last < DimsOf(part)[axis])
      return build.Make<SliceOp>(DimsOf(op), part, starts, op.getStrides());
    starts[axis] -= DimsOf(part)[axis];
  }
  return nullptr;
}

mlir::Value GatherAtConstant(GatherOp op, TensorBuilder& build) {
  const std::optional<Tensor> index = SplatValue(op.getIndices());
  if (!index || DimsOf(op)[2] != 1) return nullptr;
  const int64_t row = std::clamp<int64_t>(index->item<int64_t>(), 0, DimsOf(op.getInput())[2] - 1);
  return build.Make<SliceOp>(DimsOf(op), op.getInput(), Dims{0, 0, row, 0}, Dims(4, 1));
}

}  // namespace

void AddViewPatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, ReduceToReshape);
  AddRewrite(patterns, MergeReshapes);
  AddRewrite(patterns, MergeBroadcasts);
  AddRewrite(patterns, MergeTransposes);
  AddRewrite(patterns, MergeSlices);
  AddRewrite(patterns, SlicePart);
  AddRewrite(patterns, GatherAtConstant);
}

}  // namespace sluice::ir
