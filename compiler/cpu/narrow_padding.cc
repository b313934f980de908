#include "compiler/cpu/narrow_padding.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sluice::cpu {
namespace {

using ir::SizesOf;

constexpr int64_t kEnoughChannels = 8;

// The windows take any view, so a channels-first image need never be turned.
mlir::Value PadBeforeTransposing(ir::PadOp op, ir::TransposeOp transpose,
                                 ir::TensorBuilder& build) {
  const llvm::SmallVector<int64_t> inverse =
      mlir::invertPermutationVector(transpose.getPermutation());
  const mlir::Value padded = build.Make<ir::PadOp>(
      Sizes(mlir::applyPermutation(llvm::ArrayRef<Size>(SizesOf(op)), inverse)),
      transpose.getInput(), op.getFill(), mlir::applyPermutation(op.getLow(), inverse),
      mlir::applyPermutation(op.getHigh(), inverse));
  return build.Transpose(padded, transpose.getPermutation());
}

}  // namespace

mlir::Value PadAlongRows(ir::PadOp op, ir::TensorBuilder& build) {
  if (ir::RankOf(op) < 2 || !ir::SizeAt(op, -1).is_constant() ||
      !Same(ir::SizeAt(op, -1), ir::SizeAt(op.getInput(), -1)) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<ir::WindowsOp>)) {
    return nullptr;
  }
  const int64_t channels = ir::SizeAt(op, -1);
  if (channels <= 1 || channels >= kEnoughChannels) return nullptr;
  if (auto transpose = op.getInput().getDefiningOp<ir::TransposeOp>()) {
    // Narrow elements are read a word at a time, so those of a pixel must lie together.
    if (SizeOf(ir::DTypeOf(op)) < ir::kBytesPerWord) return nullptr;
    return PadBeforeTransposing(op, transpose, build);
  }
  const auto joined = [&](auto sizes) {
    sizes.pop_back();
    sizes.back() *= channels;
    return sizes;
  };
  const mlir::Value rows = build.Reshape(op.getInput(), joined(SizesOf(op.getInput())));
  return build.Reshape(build.Make<ir::PadOp>(joined(SizesOf(op)), rows, op.getFill(),
                                             joined(op.getLow().vec()), joined(op.getHigh().vec())),
                       SizesOf(op));
}

}  // namespace sluice::cpu
