#include "compiler/passes/split_reduction.h"

#include "ops/primitives/scalar.h"

namespace sluice::ir {
namespace {

// Fewer even pieces than this are not worth sparing the padding.
constexpr int64_t kMinPieces = 8;

}  // namespace

mlir::Value SplitReduction(ReduceOp op, TensorBuilder& build, PiecesFor pieces_for, Rest rest) {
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
  const bool is_apart = rest == Rest::kApart && extent.is_constant() && extent % pieces != 0;
  const Size length = is_apart ? extent / pieces : CeilDiv(extent, pieces);
  Dims first_axes = {2};
  for (const int64_t axis : axes.drop_front(adjacent))
    first_axes.push_back(axis - axes[adjacent - 1] + 2);

  const DType dtype = DTypeOf(op);
  mlir::Value x = build.Reshape(build.Cast(op.getInput(), IsHalf(dtype) ? kF32 : dtype),
                                {outer, extent, Product(inner)});
  const auto totals = [&](mlir::Value part, Size count, Size each) {
    Sizes split = {outer, count, each};
    llvm::append_range(split, inner);
    return build.Reduce(build.Reshape(part, split), op.getCombiner(), first_axes);
  };
  const Size whole = pieces * length;
  if (is_apart) {
    const auto part = [&](Size start, Size count) {
      return build.Slice(x, {0, start, 0}, {outer, count, Product(inner)});
    };
    x = build.Concat({totals(part(0, whole), pieces, length),
                      totals(part(whole, extent - whole), 1, extent - whole)},
                     1);
  } else {
    x = totals(build.Pad(x, {0, 0, 0}, {0, whole - extent, 0},
                         scalar::IdentityOf(op.getCombiner(), dtype)),
               pieces, length);
  }
  x = build.Reduce(x, op.getCombiner(), {1});
  return build.Reshape(build.Cast(x, dtype), SizesOf(op));
}

}  // namespace sluice::ir
