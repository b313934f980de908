#include "compiler/cpu/packing.h"

#include "compiler/codegen/reads.h"
#include "compiler/cpu/kernels/tiling.h"
#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;
using ir::SizesOf;
using ir::TensorBuilder;

// Packing an element takes about as long as multiplying it by 30 rows, and makes that a tenth
// faster.
constexpr int64_t kRowsWorthPacking = 256;
// Rows this far apart fall into so few sets of the caches that reading them in place takes half as
// long again.
constexpr int64_t kCollidingStride = 2048;
constexpr int64_t kRowsWorthPackingIfColliding = 64;
// To spare one tensor a transposition, two others are turned, so they must be much smaller.
constexpr int64_t kRequiredSaving = 4;
// A vector's worth of such rows stays in L1.
constexpr int64_t kLongestDotProduct = 512;

// A * transpose(B) is the transpose of B * transpose(A), in which B needs no copy.
mlir::Value SwapOperands(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  const int64_t rows = Estimate(SizeAt(op, 1));
  const int64_t columns = Estimate(SizeAt(op, 2));
  const int64_t depth = Estimate(SizeAt(op.getLhs(), 2));
  const int64_t lanes = target.Lanes(ir::DTypeOf(op));
  if (kRequiredSaving * rows * (depth + columns) > depth * columns ||
      !HasRuns(op.getRhs(), 1, lanes)) {
    return nullptr;
  }
  const mlir::Value lhs = build.Transpose(op.getRhs(), {0, 2, 1});
  // So few rows would leave most of a panel's lanes empty.
  if (ir::DTypeOf(op) == kF32 && AlwaysLess(SizeAt(op, 1), (lanes / 2) + 1) &&
      SizeAt(op.getLhs(), 2).is_constant() && depth <= kLongestDotProduct) {
    return build.Make<ir::TiledMatMulOp>(SizesOf(op), op.getLhs(), lhs, Dims(), /*tf32=*/false,
                                         /*scores=*/false);
  }
  const mlir::Value panels = Panels(build.Transpose(op.getLhs(), {0, 2, 1}), build, target);
  return build.Transpose(
      build.Make<ir::PackedMatMulOp>({SizeAt(op, 0), SizeAt(op, 2), SizeAt(op, 1)}, lhs, panels),
      {0, 2, 1});
}

}  // namespace

bool HasRuns(mlir::Value view, size_t axis, int64_t length) {
  codegen::IndexContext indices;
  Sizes runs = SizesOf(view);
  if (!ExactQuotient(runs[axis], length)) return false;
  runs[axis] /= length;
  codegen::Position position = indices.Variables(runs);
  const codegen::Index lane = indices.Lane(static_cast<int>(length));
  position[axis] = (position[axis] * length) + lane;
  return (codegen::OffsetInSource(view, position) - lane).lanes() == 1;
}

bool PacksEachTime(ir::MatMulOp op) {
  mlir::Value source = codegen::SourceOf(op.getRhs());
  return source.getParentBlock() == op->getBlock() && !ir::IsReadOnly(source);
}

mlir::Value LaidOut(mlir::Value tensor) {
  mlir::Operation* view = ir::WithoutReshapes(tensor).getDefiningOp();
  if (view != nullptr && ir::IsView(view))
    view->setAttr(ir::kLaidOutAttribute, mlir::UnitAttr::get(view->getContext()));
  return tensor;
}

mlir::Value Panels(mlir::Value matrices, TensorBuilder& build, const Target& target) {
  const Size batch = SizeAt(matrices, 0);
  const Size depth = SizeAt(matrices, 1);
  const Size columns = SizeAt(matrices, 2);
  const int64_t width =
      PanelWidth(target, ir::DTypeOf(matrices), Estimate(depth), Estimate(columns));
  const Size panels = CeilDiv(columns, width);
  const mlir::Value padded = build.Pad(matrices, {0, 0, 0}, {0, 0, (panels * width) - columns});
  return build.Transpose(build.Reshape(padded, {batch, depth, panels, width}), {0, 2, 1, 3});
}

mlir::Value ProductOfWords(mlir::Value lhs, mlir::Value rhs, const Sizes& sizes,
                           TensorBuilder& build, const Target& target) {
  const DType sums = IsFloat(ir::DTypeOf(lhs)) ? kF32 : kI32;
  const int64_t group = ir::kBytesPerWord / SizeOf(ir::DTypeOf(lhs));
  const Size words = CeilDiv(SizeAt(lhs, 2), group);
  const Size spare = (words * group) - SizeAt(lhs, 2);
  lhs = build.Pad(lhs, {0, 0, 0}, {0, 0, spare});
  if (!HasRuns(lhs, 2, group)) lhs = LaidOut(lhs);
  const int64_t width = PanelWidth(target, sums, Estimate(words), Estimate(sizes[2]));
  const Size count = CeilDiv(sizes[2], width);
  rhs = build.Pad(rhs, {0, 0, 0}, {0, spare, (count * width) - sizes[2]});
  rhs =
      build.Transpose(build.Reshape(rhs, {sizes[0], words, group, count, width}), {0, 3, 1, 4, 2});
  return build.MakeOfType<ir::PackedMatMulOp>(
      sums, sizes, lhs, build.Reshape(rhs, {sizes[0], count, words, width * group}));
}

mlir::Value PackMatMul(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  // In a loop the rows are mostly a batch, and often few.
  const int64_t rows = op->getParentOfType<ir::LoopOp>()
                           ? symbolic::SizeSpace::Classify(SizeAt(op, 1))
                           : Estimate(SizeAt(op, 1));
  const int64_t depth = Estimate(SizeAt(op.getRhs(), 1));
  const int64_t columns = Estimate(SizeAt(op, 2));
  if (Same(SizeAt(op, 2), 1)) {  // Its vectors had better run along the depth.
    const mlir::Value column =
        build.Reshape(op.getRhs(), {SizeAt(op, 0), 1, SizeAt(op.getRhs(), 1)});
    return build.Reduce(build.Binary<ir::MulOp>(op.getLhs(), column), Combine::kAdd, {2});
  }
  bool is_unpacked = false;
  if (rows <= kRowsWorthPacking && PacksEachTime(op)) {
    const bool collides = columns * SizeOf(ir::DTypeOf(op)) % kCollidingStride == 0 &&
                          rows > kRowsWorthPackingIfColliding;
    const int64_t width = PanelWidth(target, ir::DTypeOf(op), depth, columns);
    if (SizeAt(op, 2).is_constant() && columns < width && HasRuns(op.getRhs(), 2, columns)) {
      const Sizes one_panel = {SizeAt(op, 0), 1, SizeAt(op.getRhs(), 1), columns};
      return build.Make<ir::PackedMatMulOp>(
          SizesOf(op), op.getLhs(), build.Reshape(op.getRhs(), one_panel), /*unpacked=*/true);
    }
    is_unpacked = !collides && HasRuns(op.getRhs(), 2, width);
    if (const mlir::Value swapped = is_unpacked ? nullptr : SwapOperands(op, build, target))
      return swapped;
  }
  return build.Make<ir::PackedMatMulOp>(SizesOf(op), op.getLhs(),
                                        Panels(op.getRhs(), build, target), is_unpacked);
}

}  // namespace sluice::cpu
