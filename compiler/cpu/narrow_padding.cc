#include "compiler/cpu/narrow_padding.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

constexpr int64_t kEnoughChannels = 8;

// The windows take any view, so a channels-first image need never be turned.
mlir::Value PadBeforeTransposing(ir::PadOp op, ir::TransposeOp transpose,
                                 ir::TensorBuilder& build) {
  const llvm::SmallVector<int64_t> inverse =
      mlir::invertPermutationVector(transpose.getPermutation());
  const mlir::Value padded = build.Make<ir::PadOp>(
      mlir::applyPermutation(DimsOf(op), inverse), transpose.getInput(), op.getFill(),
      mlir::applyPermutation(op.getLow(), inverse), mlir::applyPermutation(op.getHigh(), inverse));
  return build.Transpose(padded, transpose.getPermutation());
}

}  // namespace

mlir::Value PadAlongRows(ir::PadOp op, ir::TensorBuilder& build) {
  if (DimsOf(op).size() < 2 || op.getLow().back() != 0 || op.getHigh().back() != 0 ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<ir::WindowsOp>)) {
    return nullptr;
  }
  const int64_t channels = DimsOf(op).back();
  if (channels <= 1 || channels >= kEnoughChannels) return nullptr;
  if (auto transpose = op.getInput().getDefiningOp<ir::TransposeOp>())
    return PadBeforeTransposing(op, transpose, build);
  const auto joined = [&](llvm::ArrayRef<int64_t> sizes) {
    Dims shorter = sizes.drop_back();
    shorter.back() *= channels;
    return shorter;
  };
  const mlir::Value rows = build.Reshape(op.getInput(), joined(DimsOf(op.getInput())));
  return build.Reshape(build.Make<ir::PadOp>(joined(DimsOf(op)), rows, op.getFill(),
                                             joined(op.getLow()), joined(op.getHigh())),
                       DimsOf(op));
}

}  // namespace sluice::cpu
