// A channels-first model wraps each convolution in two transposes, with element-wise ops between
// one pair and the next.

#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sluice::ir {
namespace {

// The transpose that the tensor is, or that it is sliced or padded from. Through those it must move
// the last axis, or else the layout hardly matters.
TransposeOp TransposeBehind(mlir::Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  const bool is_part = mlir::isa_and_present<SliceOp>(op);
  if (!is_part && !(mlir::isa_and_present<PadOp>(op) && tensor.hasOneUse()))
    return mlir::dyn_cast_if_present<TransposeOp>(op);
  TransposeOp transpose = IsLaidOut(op) ? nullptr : TransposeBehind(op->getOperand(0));
  const bool matters =
      transpose && !IsLaidOut(transpose) && transpose.getPermutation().back() + 1 != RankOf(tensor);
  return matters ? transpose : nullptr;
}

// Whether a transpose of the tensor would cost nothing.
bool TransposesFreely(mlir::Value tensor, llvm::ArrayRef<int64_t> permutation) {
  TransposeOp transpose = TransposeBehind(tensor);
  return (transpose && transpose.getPermutation() == permutation) ||
         tensor.getDefiningOp<BroadcastOp>() || SplatValue(tensor);
}

mlir::Value Untransposed(mlir::Value tensor, llvm::ArrayRef<int64_t> inverse,
                         TensorBuilder& build) {
  if (auto transpose = tensor.getDefiningOp<TransposeOp>()) return transpose.getInput();
  const Sizes dims = mlir::applyPermutation(llvm::ArrayRef<Size>(SizesOf(tensor)), inverse);
  if (auto slice = tensor.getDefiningOp<SliceOp>(); slice && TransposeBehind(slice)) {
    return build.Slice(Untransposed(slice.getInput(), inverse, build),
                       mlir::applyPermutation(llvm::ArrayRef<Size>(StartsOf(slice)), inverse),
                       mlir::applyPermutation(slice.getStrides(), inverse), dims);
  }
  if (auto pad = tensor.getDefiningOp<PadOp>(); pad && TransposeBehind(pad)) {
    return build.Make<PadOp>(dims, Untransposed(pad.getInput(), inverse, build), pad.getFill(),
                             mlir::applyPermutation(pad.getLow(), inverse),
                             mlir::applyPermutation(pad.getHigh(), inverse));
  }
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  if (!broadcast) return build.Splat(SplatValue(tensor).value(), DTypeOf(tensor), dims);
  Sizes source = SizesOf(broadcast.getInput());
  source.insert(source.begin(), inverse.size() - source.size(), 1);
  return build.Broadcast(build.Transpose(build.Reshape(broadcast.getInput(), source), inverse),
                         dims);
}

// f(transpose(a), transpose(b)) becomes transpose(f(a, b)).
mlir::Value SinkTransposes(mlir::Operation* op, TensorBuilder& build) {
  if (!IsElementwise(op) && !mlir::isa<ConcatOp>(op)) return nullptr;
  const auto first = llvm::find_if(op->getOperands(), TransposeBehind);
  if (first == op->operand_end()) return nullptr;
  const llvm::ArrayRef<int64_t> permutation = TransposeBehind(*first).getPermutation();
  if (!llvm::all_of(op->getOperands(),
                    [&](mlir::Value x) { return TransposesFreely(x, permutation); }))
    return nullptr;

  const auto inverse = mlir::invertPermutationVector(permutation);
  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](mlir::Value x) { return Untransposed(x, inverse, build); });
  if (auto concat = mlir::dyn_cast<ConcatOp>(op))
    return build.Transpose(build.Concat(operands, permutation[concat.getAxis()]), permutation);
  return build.Transpose(build.Like(op, operands, Resized(op->getResult(0), SizesOf(operands[0]))),
                         permutation);
}

// Slices, and padding that only its convolution or pooling uses, go between that and the
// transposes.
mlir::Value CancelAroundPadding(TransposeOp op, TensorBuilder& build) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  const llvm::ArrayRef<int64_t> permutation = op.getPermutation();
  if (!op.getInput().getDefiningOp<TransposeOp>() && !IsLaidOut(op) &&
      TransposeBehind(op.getInput()) &&
      TransposesFreely(op.getInput(), mlir::invertPermutationVector(permutation)))
    return Untransposed(op.getInput(), permutation, build);
  if (!pad || !pad->hasOneUse() || !pad.getInput().getDefiningOp<TransposeOp>()) return nullptr;
  return build.Make<PadOp>(SizesOf(op), build.Transpose(pad.getInput(), permutation), pad.getFill(),
                           mlir::applyPermutation(pad.getLow(), permutation),
                           mlir::applyPermutation(pad.getHigh(), permutation));
}

}  // namespace

void AddTransposePatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, SinkTransposes);
  AddRewrite(patterns, CancelAroundPadding);
}

}  // namespace sluice::ir
