#include "compiler/cuda/lower.h"

#include "compiler/cuda/contractions.h"
#include "compiler/cuda/count_loops.h"
#include "compiler/cuda/kernels/kernel_builder.h"
#include "compiler/cuda/kernels/kernels.h"
#include "compiler/cuda/library_calls.h"
#include "compiler/cuda/operands.h"
#include "compiler/passes/attention.h"
#include "compiler/passes/expansions.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/split_concat.h"
#include "compiler/passes/split_reduction.h"
#include "ops/primitives/scalar.h"

namespace sluice::cuda {
namespace {

using ir::SizesOf;
using ir::TensorBuilder;

// The first pass of a sort compares each element with so many, and each later one merges so many.
constexpr int64_t kFirstWays = 256;
constexpr int64_t kLaterWays = 8;
// A scatter's threads each look at all the indices, unless those are sorted.
constexpr int64_t kMaxUnsortedIndices = 1024;
constexpr int64_t kMaxIndexComparisons = 1 << 29;
constexpr int64_t kRunningPiece = 64;
constexpr int64_t kShortOpenReduction = 1 << 13;
constexpr int64_t kMinPieces = 8;

// An open length is one of a few magnitudes, each of which has a program of its own.
int64_t MagnitudeOf(Size length) {
  if (length.is_constant()) return length.example();
  if (length <= kShortOpenReduction) return 1;
  return length <= 128 * kShortOpenReduction ? 16 * kShortOpenReduction : 512 * kShortOpenReduction;
}

// A row belongs to one block, so a few long ones would leave most of the device idle.
mlir::Value SplitLongReduction(ir::ReduceOp op, TensorBuilder& build) {
  const int64_t rows = Estimate(ir::TotalSize(op));
  return ir::SplitReduction(op, build, [&](int64_t, Size extent, int64_t inner) -> int64_t {
    // Down columns, teams are smaller, and take no vectors.
    const auto [piece, enough_rows] =
        inner > 1 ? std::pair(256, 1 << 14) : std::pair(4096, 1 << 10);
    if (enough_rows / rows < kMinPieces) return 1;
    const int64_t length = MagnitudeOf(extent);
    const int64_t terms = length * Estimate(Product(codegen::InnerExtents(op)) / extent);
    const int64_t pieces = std::min({terms / piece, enough_rows / rows, length / 2});
    return pieces >= kMinPieces ? pieces : 1;
  });
}

mlir::Value SortedOrder(mlir::Value keys, bool descending, TensorBuilder& build) {
  const Size length = SizesOf(keys)[1];
  mlir::Value order = build.Broadcast(build.Iota(length), SizesOf(keys));
  for (int64_t run = 1; run < length; run *= run == 1 ? kFirstWays : kLaterWays) {
    int64_t ways = run == 1 ? kFirstWays : kLaterWays;
    if (length.is_constant()) ways = std::min<int64_t>(ways, CeilDiv(length, run));
    order = build.Make<ir::MergeRunsOp>(SizesOf(keys), order, keys, run, ways, descending);
  }
  return order;
}

mlir::Value ExpandSort(ir::ArgSortOp op, TensorBuilder& build) {
  return SortedOrder(op.getInput(), op.getDescending(), build);
}

// The sort is stable, so the updates to each row keep their order.
mlir::Value SortScatter(ir::ScatterOp op, TensorBuilder& build) {
  const Size count = SizesOf(op.getIndices())[0];
  if (op->hasAttr(kSortedAttribute) || AlwaysLess(count, kWarpSize + 1) ||
      (count <= kMaxUnsortedIndices &&
       ir::TotalSize(op.getUpdates()) * count <= kMaxIndexComparisons)) {
    return nullptr;
  }
  const mlir::Value order = SortedOrder(build.Reshape(op.getIndices(), {1, count}), false, build);
  const auto in_order = [&](mlir::Value rows) {
    const Sizes dims = {1, 1, count, ir::TotalSize(rows) / count};
    return build.Reshape(build.Make<ir::GatherOp>(dims, build.Reshape(rows, dims), order),
                         SizesOf(rows));
  };
  const mlir::Value sorted = build.Like(
      op, {op.getInput(), in_order(op.getIndices()), in_order(op.getUpdates())}, op.getType());
  sorted.getDefiningOp()->setAttr(kSortedAttribute, mlir::UnitAttr::get(op.getContext()));
  return sorted;
}

// Running totals within pieces, to which those of all the earlier pieces are then added.
mlir::Value SplitCumulative(ir::CumulativeOp op, TensorBuilder& build) {
  const Size outer = SizesOf(op)[0];
  const Size length = SizesOf(op)[1];
  const Size inner = SizesOf(op)[2];
  const DType dtype = ir::DTypeOf(op);
  // A product's pieces could overflow where the whole does not.
  if (Estimate(outer * inner) >= kThreadsToFillDevice / 4 || dtype == kBool ||
      op.getCombiner() == Combine::kMul || length <= 4 * kRunningPiece)
    return nullptr;
  const Size pieces = CeilDiv(length, kRunningPiece);
  const Tensor identity = scalar::IdentityOf(op.getCombiner(), dtype);
  const auto running = [&](mlir::Value x, const Sizes& dims) {
    return build.Make<ir::CumulativeOp>(dims, build.Reshape(x, dims), op.getCombiner());
  };
  const mlir::Value padded =
      build.Pad(build.Cast(op.getInput(), IsHalf(dtype) ? kF32 : dtype), {0, 0, 0},
                {0, (pieces * kRunningPiece) - length, 0}, identity);
  const mlir::Value within = build.Reshape(running(padded, {outer * pieces, kRunningPiece, inner}),
                                           {outer, pieces, kRunningPiece, inner});
  const mlir::Value ends =
      build.Slice(within, {0, 0, kRunningPiece - 1, 0}, {outer, pieces - 1, 1, inner});
  const mlir::Value earlier = build.Reshape(
      build.Pad(running(ends, {outer, pieces - 1, inner}), {0, 1, 0}, {0, 0, 0}, identity),
      {outer, pieces, 1, inner});
  mlir::Value whole =
      op.getCombiner() == Combine::kAdd ? build.Binary<ir::AddOp>(within, earlier) : nullptr;
  if (op.getCombiner() == Combine::kMax) whole = build.Binary<ir::MaxOp>(within, earlier);
  if (op.getCombiner() == Combine::kMin) whole = build.Binary<ir::MinOp>(within, earlier);
  return build.Cast(build.Slice(build.Reshape(whole, {outer, pieces * kRunningPiece, inner}),
                                {0, 0, 0}, SizesOf(op)),
                    dtype);
}

// With fewer queries, as in decoding, a block would have too little to do.
mlir::Value FuseAttention(ir::MatMulOp op, Rounding rounding, TensorBuilder& build) {
  constexpr int64_t kMinQueries = 16;
  std::optional<ir::AttentionParts> parts = ir::AttentionParts::Match(op);
  if (!parts || parts->drops_nans || Assumed(ir::SizeAt(op, 1)) < kMinQueries) return nullptr;
  const mlir::Value values = Rounded(op.getRhs(), rounding, build);
  return parts->Fuse(values, ir::DTypeOf(values) == kF32 && rounding != Rounding::kNone, build);
}

}  // namespace

void LowerForCuda(mlir::func::FuncOp function, Rounding rounding) {
  CountLoops(function);
  ir::ApplyRewrites(function, [&](auto& patterns) {
    ir::AddRewrite<ir::MatMulOp>(patterns, [&](ir::MatMulOp op, TensorBuilder& build) {
      return FuseAttention(op, rounding, build);
    });
    ir::AddRewrite(patterns, ir::JoinHeads);
    ir::AddRewrite<mlir::Operation*>(patterns, [&](mlir::Operation* op, TensorBuilder& build) {
      return LowerConvolution(op, rounding, build);
    });
    ir::AddRewrite(patterns, ExpandSort);
    ir::AddRewrite(patterns, SortScatter);
    ir::AddRewrite(patterns, SplitCumulative);
  });
  // Views must have merged before a library is asked to see through them. After this they stay as
  // they are put, as weights are stored in the layouts that they give.
  ir::Simplify(function);
  ir::ApplyRewrites(function,
                    [](auto& patterns) { ir::AddRewrite(patterns, ir::ExpandDequantize); });
  ir::ApplyRewrites(function, [&](auto& patterns) {
    ir::AddRewrite<ir::MatMulOp>(patterns, [&](ir::MatMulOp op, TensorBuilder& build) {
      return LowerMatMul(op, rounding, build);
    });
    ir::AddRewrite<ir::AddOp>(patterns, [&](ir::AddOp op, TensorBuilder& build) {
      return AbsorbBias(op, rounding == Rounding::kBf16, build);
    });
    ir::AddRewrite(patterns, DropReshapes);
    ir::AddRewrite(patterns, UndoWidening);
    ir::AddRewrite(patterns, SplitLongReduction);
    ir::AddRewrite(patterns, ir::SplitConcat);
  });
  NarrowWhileReading(function);
}

}  // namespace sluice::cuda
