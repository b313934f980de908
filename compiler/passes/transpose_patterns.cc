// A channels-first model wraps each convolution in two transposes, with element-wise ops between
// one pair and the next.

#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sluice::ir {
namespace {

// Whether a transpose of the tensor would cost nothing.
bool TransposesFreely(mlir::Value tensor, llvm::ArrayRef<int64_t> permutation) {
  auto transpose = tensor.getDefiningOp<TransposeOp>();
  return (transpose && transpose.getPermutation() == permutation) ||
         tensor.getDefiningOp<BroadcastOp>() || SplatValue(tensor);
}

mlir::Value Untransposed(mlir::Value tensor, llvm::ArrayRef<int64_t> inverse,
                         TensorBuilder& build) {
  if (auto transpose = tensor.getDefiningOp<TransposeOp>()) return transpose.getInput();
  const Sizes dims = mlir::applyPermutation(llvm::ArrayRef<Size>(SizesOf(tensor)), inverse);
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
  const auto first = llvm::find_if(
      op->getOperands(), [](mlir::Value x) { return x.getDefiningOp<TransposeOp>() != nullptr; });
  if (first == op->operand_end()) return nullptr;
  const llvm::ArrayRef<int64_t> permutation =
      (*first).getDefiningOp<TransposeOp>().getPermutation();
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

// Padding that only its convolution, or pooling, uses goes between that and the transposes.
mlir::Value CancelAroundPadding(TransposeOp op, TensorBuilder& build) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (!pad || !pad->hasOneUse() || !pad.getInput().getDefiningOp<TransposeOp>()) return nullptr;
  const llvm::ArrayRef<int64_t> permutation = op.getPermutation();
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
