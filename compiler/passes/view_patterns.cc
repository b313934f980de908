#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"

namespace sluice::ir {
namespace {

bool KeepsOrder(mlir::Operation* op) {
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) {
    return llvm::is_sorted(llvm::filter_to_vector(transpose.getPermutation(), [&](int64_t axis) {
      return !Same(SizeAt(op->getOperand(0), axis), 1);
    }));
  }
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) {
    return llvm::all_of(StartsOf(slice), [](Size start) { return Same(start, 0); });
  }
  if (auto windows = mlir::dyn_cast<WindowsOp>(op)) {
    return windows.getDilation() == 1 && (windows.getStride() == windows.getSize() ||
                                          Same(SizesOf(windows)[windows.getAxis()], 1));
  }
  if (mlir::isa<CastOp>(op)) return DTypeOf(op->getOperand(0)) == DTypeOf(op->getResult(0));
  return mlir::isa<BroadcastOp, PadOp, ConcatOp, ReduceOp>(op);
}

// An op that keeps every element, in order, is at most a reshape.
mlir::Value ReduceToReshape(mlir::Operation* op, TensorBuilder& build) {
  if (op->getNumOperands() == 0 || !KeepsOrder(op) ||
      !Same(TotalSize(op->getOperand(0)), TotalSize(op->getResult(0)))) {
    return nullptr;
  }
  return build.Reshape(op->getOperand(0), SizesOf(op->getResult(0)));
}

mlir::Value MergeReshapes(ReshapeOp op, TensorBuilder& build) {
  if (op.getType() == op.getInput().getType()) return op.getInput();
  auto inner = op.getInput().getDefiningOp<ReshapeOp>();
  return inner ? build.Reshape(inner.getInput(), SizesOf(op)) : nullptr;
}

mlir::Value MergeBroadcasts(BroadcastOp op, TensorBuilder& build) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  return inner ? build.Broadcast(inner.getInput(), SizesOf(op)) : nullptr;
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
  Sizes starts = StartsOf(inner);
  Dims strides = inner.getStrides();
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    starts[axis] += StartsOf(op)[axis] * strides[axis];
    strides[axis] = !Same(SizesOf(op)[axis], 1) ? strides[axis] * op.getStrides()[axis] : 1;
  }
  return build.Slice(inner.getInput(), starts, strides, SizesOf(op));
}

// A slice that lies within one part, as when an unrolled loop unstacks what it has stacked.
mlir::Value SlicePart(SliceOp op, TensorBuilder& build) {
  auto concat = op.getInput().getDefiningOp<ConcatOp>();
  if (!concat) return nullptr;
  const size_t axis = concat.getAxis();
  const Size reach = (SizesOf(op)[axis] - 1) * op.getStrides()[axis];
  Sizes starts = StartsOf(op);
  for (const mlir::Value part : concat.getParts()) {
    const Size size = SizesOf(part)[axis];
    const auto is_inside = [&](Size position) {
      return AlwaysLess(-1, position) && AlwaysLess(position, size);
    };
    if (is_inside(starts[axis]) && is_inside(starts[axis] + reach))
      return build.Slice(part, starts, op.getStrides(), SizesOf(op));
    starts[axis] -= size;
  }
  return nullptr;
}

mlir::Value GatherAtConstant(GatherOp op, TensorBuilder& build) {
  const std::optional<Tensor> index = SplatValue(op.getIndices());
  if (!index || !Same(SizeAt(op, 2), 1)) return nullptr;
  const Size row = Smaller(std::clamp<int64_t>(index->item<int64_t>(), 0, kMaxElements),
                           SizeAt(op.getInput(), 2) - 1);
  return build.Slice(op.getInput(), {0, 0, row, 0}, Dims(4, 1), SizesOf(op));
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
