#include "compiler/passes/split_reduction.h"

#include "ops/primitives/scalar.h"

namespace sluice::ir {
namespace {

// Fewer even pieces than this are not worth sparing the padding.
constexpr int64_t kMinPieces = 8;

}  // namespace

mlir::Value SplitReduction(ReduceOp op, TensorBuilder& build, PiecesFor pieces_for) {
  const Sizes sizes = SizesOf(op.getInput());
  const llvm::ArrayRef<Size> dims = sizes;
  const llvm::ArrayRef<int64_t> axes = op.getAxes();
  if (axes.empty()) return nullptr;
  size_t adjacent = 1;
  while (adjacent < axes.size() && axes[adjacent] == axes[adjacent - 1] + 1) ++adjacent;
  const Size outer = Product(dims.take_front(axes[0]));
  const Size extent = Product(dims.slice(axes[0], adjacent));
  const llvm::ArrayRef<Size> inner = dims.drop_front(axes[0] + adjacent);
  const int64_t ideal = pieces_for(Estimate(outer), extent, Estimate(Product(inner)));
  if (ideal <= 1) return nullptr;

  int64_t pieces = ideal;
  while (extent.is_constant() && extent % pieces != 0) --pieces;
  if (pieces < std::min(ideal, std::max(kMinPieces, ideal / 4))) pieces = ideal;
  const Size length = CeilDiv(extent, pieces);
  Sizes split = {outer, pieces, length};
  llvm::append_range(split, inner);
  Dims first_axes = {2};
  for (const int64_t axis : axes.drop_front(adjacent))
    first_axes.push_back(axis - axes[adjacent - 1] + 2);

  const DType dtype = DTypeOf(op);
  mlir::Value x = build.Reshape(build.Cast(op.getInput(), IsHalf(dtype) ? kF32 : dtype),
                                {outer, extent, Product(inner)});
  x = build.Pad(x, {0, 0, 0}, {0, (pieces * length) - extent, 0},
                scalar::IdentityOf(op.getCombiner(), dtype));
  x = build.Reduce(build.Reduce(build.Reshape(x, split), op.getCombiner(), first_axes),
                   op.getCombiner(), {1});
  return build.Reshape(build.Cast(x, dtype), SizesOf(op));
}

}  // namespace sluice::ir
