// The verifiers of the ops that are no primitives. Those have their type rules: see bridge.h.

#include "compiler/dialect/bridge.h"

namespace sluice::ir {
namespace {

using Extents = llvm::ArrayRef<int64_t>;

constexpr int64_t kAny = -1;

// With the examples of any open sizes, which this leaves open.
Extents ShapeOf(mlir::Value tensor) { return TypeOf(tensor).getShape(); }

bool Fits(mlir::Value tensor, Extents pattern) {
  return std::ranges::equal(ShapeOf(tensor), pattern, [](int64_t size, int64_t wanted) {
    return wanted == kAny || size == wanted;
  });
}

bool IsIndices(mlir::Value tensor, Extents pattern) {
  return DTypeOf(tensor) == kI64 && Fits(tensor, pattern);
}

mlir::LogicalResult Expect(mlir::Operation* op, bool holds, const char* what) {
  return holds ? mlir::success() : op->emitOpError("expects ") << what;
}

bool Yields(mlir::Region& region, mlir::TypeRange types) {
  return llvm::equal(region.front().getTerminator()->getOperandTypes(), types);
}

mlir::LogicalResult VerifyTransform(mlir::Operation* op, mlir::Value images, mlir::Value points,
                                    uint64_t tile) {
  const bool fits = RankOf(images) == 4 && Fits(points, {kAny, kAny, ShapeOf(images)[3]});
  return Expect(op, fits && tile > 1 && std::cmp_greater(ShapeOf(points)[0], tile * tile),
                "[n, h, w, c] and [points, tiles, c]");
}

}  // namespace

mlir::LogicalResult WeightOp::verify() {
  const std::optional<Tensor> weight = ConstantValue(*this);
  return Expect(*this, weight && weight->type() == TensorTypeOf(*this), "a weight of its type");
}

mlir::LogicalResult CustomCallOp::verify() { return VerifyPrimitive(*this); }

mlir::LogicalResult BranchOp::verifyRegions() {
  const auto yields_results = [&](mlir::Region& branch) {
    return Yields(branch, getResultTypes());
  };
  return Expect(*this, llvm::all_of(getBranches(), yields_results),
                "each branch to yield its result types");
}

mlir::LogicalResult LoopOp::verifyRegions() {
  return Expect(*this,
                Yields(getRegion(), getOperandTypes()) &&
                    llvm::equal(getBody()->getArgumentTypes(), getResultTypes()) &&
                    llvm::equal(getInitial().getTypes(), getResultTypes()),
                "the carried values to keep their types");
}

mlir::LogicalResult FusionOp::verifyRegions() {
  return Expect(*this,
                llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()) &&
                    Yields(getRegion(), getResultTypes()),
                "a body with its own operand and result types");
}

mlir::LogicalResult RecordOp::verify() {
  return Expect(*this, IsIndices(getIteration(), {}), "an iteration of i64");
}

mlir::LogicalResult RecallOp::verify() {
  return Expect(*this, IsIndices(getIteration(), {}), "an iteration of i64");
}

mlir::LogicalResult EntryOp::verify() {
  return Expect(*this,
                RankOf(getTable()) == 1 && getType().getNumElements() == 1 &&
                    DTypeOf(getTable()) == DTypeOf(*this),
                "one element of a vector");
}

mlir::LogicalResult PackedMatMulOp::verify() {
  const Extents panels = ShapeOf(getPanels());
  const auto per_sum = [&](mlir::Value operand) {
    return std::max(SizeOf(DTypeOf(*this)) / SizeOf(DTypeOf(operand)), 1);
  };
  const int64_t steps = per_sum(getLhs());
  const int64_t group = steps == 1 ? 1 : per_sum(getPanels());
  return Expect(*this,
                panels.size() == 4 && panels[3] >= group &&
                    Fits(getLhs(), {panels[0], kAny, panels[2] * steps}) &&
                    Fits(*this, {panels[0], ShapeOf(getLhs())[1], kAny}) &&
                    panels[1] == llvm::divideCeilSigned(ShapeOf(*this)[2], panels[3] / group),
                "[b, m, k], [b, ceil(n / w), k, w] and [b, m, n]");
}

mlir::LogicalResult BlockMatMulOp::verify() {
  const Extents scales = ShapeOf(getScales());
  return Expect(*this,
                RankOf(getLhs()) == 3 && scales.size() == 4 && scales[2] > 0 &&
                    Fits(getZeroPoints(), scales) &&
                    Fits(getPanels(), {1, scales[1], kAny, scales[3] * kBytesPerWord}) &&
                    ShapeOf(getPanels())[2] % scales[2] == 0,
                "panels of [1, p, words, 4 * w], and scales of [1, p, blocks, w]");
}

mlir::LogicalResult QuantizeRunsOp::verify() {
  const Extents x = ShapeOf(getInput());
  return Expect(*this, x.size() == 3 && Fits(*this, {x[0], x[1], x[2] + kTrailerBytes}),
                "[m, runs, n] and [m, runs, n + 8]");
}

mlir::LogicalResult WinogradInputOp::verify() {
  return VerifyTransform(*this, getInput(), *this, getTile());
}

mlir::LogicalResult WinogradGradientOp::verify() {
  return VerifyTransform(*this, getInput(), *this, getTile());
}

mlir::LogicalResult WinogradOutputOp::verify() {
  if (RankOf(getImages()) != 4 || RankOf(getFilter()) != 4)
    return emitOpError("expects images and a filter of rank 4");
  return VerifyTransform(*this, *this, getInput(), getTile());
}

mlir::LogicalResult GemmOp::verify() {
  return Expect(*this,
                RankOf(*this) == 3 && getLhsLayout().size() == 4 && getRhsLayout().size() == 4 &&
                    (!getBias() || TypeOf(getBias()).getNumElements() == ShapeOf(*this)[2]),
                "two layouts of four numbers, a bias for each column, and [b, m, n]");
}

mlir::LogicalResult LibraryConvolutionOp::verify() {
  const size_t axes = getStrides().size();
  return Expect(
      *this,
      getPadding().size() == axes && getDilations().size() == axes &&
          llvm::all_equal({getInput().size(), getFilter().size(), getOutput().size(), axes + 2}),
      "a stride, a dilation and padding for each spatial axis");
}

mlir::LogicalResult TiledMatMulOp::verify() {
  const Extents lhs = ShapeOf(getLhs());
  return Expect(*this,
                lhs.size() == 3 && Fits(getRhs(), {lhs[0], kAny, lhs[2]}) &&
                    Fits(*this, {lhs[0], lhs[1], ShapeOf(getRhs())[1]}),
                "[b, m, k], [b, n, k] and [b, m, n]");
}

mlir::LogicalResult AttentionOp::verify() {
  const Extents scores = ShapeOf(getScores());
  return Expect(*this,
                scores.size() == 3 && Fits(getValues(), {scores[0], kAny, scores[2]}) &&
                    (!getMask() || Fits(getMask(), scores)) &&
                    Fits(*this, {kAny, scores[1], kAny, ShapeOf(getValues())[1]}) &&
                    ShapeOf(*this)[0] * ShapeOf(*this)[2] == scores[0],
                "[b, m, n], [b, d, n] and [b / heads, m, heads, d]");
}

mlir::LogicalResult AppendOp::verify() {
  Dims sizes = ShapeOf(getRows());
  if (getAxis() >= sizes.size()) return emitOpError("expects an axis of the rows");
  const int64_t end = getStartAttr().getInt() + std::exchange(sizes[getAxis()], kAny);
  return Expect(*this, Fits(*this, sizes) && end <= ShapeOf(*this)[getAxis()],
                "rows that fit the buffer");
}

mlir::LogicalResult TopKOp::verify() {
  const Extents x = ShapeOf(getInput());
  return Expect(*this, x.size() == 2 && IsIndices(*this, {x[0], kAny}) && ShapeOf(*this)[1] <= x[1],
                "[rows, n] and i64[rows, k], with k <= n");
}

mlir::LogicalResult RadixSortOp::verify() {
  const Extents x = ShapeOf(getInput());
  return Expect(*this, x.size() == 2 && IsIndices(*this, {x[0], 2 * x[1]}),
                "[rows, n] and i64[rows, 2n]");
}

mlir::LogicalResult MergeRunsOp::verify() {
  const Extents x = ShapeOf(getInput());
  return Expect(
      *this,
      x.size() == 2 && IsIndices(getOrder(), x) && Fits(*this, x) && llvm::isPowerOf2_64(getRun()),
      "rows, their order, and runs of a power of two");
}

mlir::LogicalResult LinkUpdatesOp::verify() {
  return Expect(*this,
                IsIndices(getIndices(), {kAny}) && IsIndices(*this, {kAny}) &&
                    ShapeOf(*this)[0] > 2 * ShapeOf(getIndices())[0],
                "i64[n] and i64[2n + slots]");
}

mlir::LogicalResult LinkedScatterOp::verify() {
  const Extents updates = ShapeOf(getUpdates());
  return Expect(*this,
                updates.size() == 2 && getInput().getType() == getType() &&
                    Fits(*this, {kAny, updates[1]}) && IsIndices(getIndices(), {updates[0]}) &&
                    IsIndices(getLinks(), {kAny}),
                "[rows, w], i64[n], [n, w] and their links");
}

}  // namespace sluice::ir
