#include "compiler/cuda/lower.h"

#include "compiler/cuda/count_loops.h"
#include "compiler/cuda/kernels/kernels.h"
#include "compiler/cuda/library_calls.h"
#include "compiler/passes/expansions.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/split_reduction.h"
#include "llvm/ADT/TypeSwitch.h"
#include "ops/primitives/scalar.h"

namespace sluice::cuda {
namespace {

using ir::DimsOf;
using ir::TensorBuilder;

// A kernel's parameters have room for 512 addresses, and each part may bring several.
constexpr size_t kMaxConcatParts = 32;
// The first pass of a sort compares each element with so many, and each later one merges so many.
constexpr int64_t kFirstWays = 256;
constexpr int64_t kLaterWays = 8;
// A scatter's threads each look at all the indices, unless those are sorted.
constexpr int64_t kMaxUnsortedIndices = 1024;
constexpr int64_t kMaxIndexComparisons = 1 << 29;
constexpr int64_t kRunningPiece = 64;

mlir::Value ProductAsReduction(ir::MatMulOp op, TensorBuilder& build) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(op);
  const int64_t depth = DimsOf(op.getLhs())[2];
  const mlir::Value lhs = build.Broadcast(build.Reshape(op.getLhs(), {dims[0], dims[1], depth, 1}),
                                          {dims[0], dims[1], depth, dims[2]});
  const mlir::Value products =
      build.Binary<ir::MulOp>(lhs, build.Reshape(op.getRhs(), {dims[0], 1, depth, dims[2]}));
  return build.Reshape(build.Reduce(products, "add", {2}), dims);
}

mlir::Value ExpandConvolution(mlir::Operation* op, TensorBuilder& build) {
  if (!ir::IsContraction(op) || mlir::isa<ir::MatMulOp>(op) || SuitsLibrary(op)) return nullptr;
  if (const mlir::Value wide = ir::IsDepthwise(op) ? ir::WidenHalves(op, build) : nullptr)
    return wide;
  return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op)
      .Case([&](ir::ConvolutionInputGradientOp gradient) -> mlir::Value {
        const mlir::Value wide = ir::WidenHalves(op, build);
        return wide ? wide : ir::ExpandInputGradient(gradient, build);
      })
      .Case([&](ir::ConvolutionFilterGradientOp gradient) {
        return ir::ExpandFilterGradient(gradient, build);
      })
      .Case([&](ir::ConvolutionOp forward) {
        return ir::IsDepthwise(op) ? ir::DepthwiseAsReduction(forward, build)
                                   : ir::ConvolutionAsMatMul(forward, build);
      });
}

mlir::Value ExpandMatMul(ir::MatMulOp op, TensorBuilder& build) {
  if (SuitsLibrary(op)) return nullptr;
  const mlir::Value wide = ir::WidenHalves(op, build);
  return wide ? wide : ProductAsReduction(op, build);
}

// A row belongs to one block, so a few long ones would leave most of the device idle.
mlir::Value SplitLongReduction(ir::ReduceOp op, TensorBuilder& build) {
  const int64_t rows = ir::NumElements(op);
  const int64_t terms = ir::NumElements(op.getInput()) / rows;
  return ir::SplitReduction(op, build, [&](int64_t, int64_t extent, int64_t inner) -> int64_t {
    // Down columns, teams are smaller, and take no vectors.
    const auto [piece, enough_rows] =
        inner > 1 ? std::pair(256, 1 << 14) : std::pair(4096, 1 << 10);
    const int64_t pieces = std::min({terms / piece, enough_rows / rows, extent / 2});
    return pieces >= 8 ? pieces : 1;
  });
}

mlir::Value SplitConcat(ir::ConcatOp op, TensorBuilder& build) {
  if (op.getParts().size() <= kMaxConcatParts) return nullptr;
  llvm::SmallVector<mlir::Value> groups;
  for (mlir::ValueRange rest = op.getParts(); !rest.empty();
       rest = rest.drop_front(std::min(kMaxConcatParts, rest.size())))
    groups.push_back(build.Concat(rest.take_front(kMaxConcatParts), op.getAxis()));
  return build.Concat(groups, op.getAxis());
}

mlir::Value SortedOrder(mlir::Value keys, bool descending, TensorBuilder& build) {
  const int64_t length = DimsOf(keys)[1];
  mlir::Value order = build.Broadcast(build.Iota(length), DimsOf(keys));
  for (int64_t run = 1; run < length; run *= run == 1 ? kFirstWays : kLaterWays) {
    const int64_t ways =
        std::min(run == 1 ? kFirstWays : kLaterWays, llvm::divideCeilSigned(length, run));
    order = build.Make<ir::MergeRunsOp>(DimsOf(keys), order, keys, run, ways, descending);
  }
  return order;
}

mlir::Value ExpandSort(ir::ArgSortOp op, TensorBuilder& build) {
  return SortedOrder(op.getInput(), op.getDescending(), build);
}

// The sort is stable, so the updates to each row keep their order.
mlir::Value SortScatter(ir::ScatterOp op, TensorBuilder& build) {
  const int64_t count = DimsOf(op.getIndices())[0];
  if (op->hasAttr(kSortedAttribute) || count <= kWarpSize ||
      (count <= kMaxUnsortedIndices &&
       ir::NumElements(op.getUpdates()) <= kMaxIndexComparisons / count)) {
    return nullptr;
  }
  const mlir::Value order = SortedOrder(build.Reshape(op.getIndices(), {1, count}), false, build);
  const auto in_order = [&](mlir::Value rows) {
    const Dims dims = {1, 1, count, ir::NumElements(rows) / count};
    return build.Reshape(build.Make<ir::GatherOp>(dims, build.Reshape(rows, dims), order),
                         DimsOf(rows));
  };
  const mlir::Value sorted = build.Like(
      op, {op.getInput(), in_order(op.getIndices()), in_order(op.getUpdates())}, op.getType());
  sorted.getDefiningOp()->setAttr(kSortedAttribute, mlir::UnitAttr::get(op.getContext()));
  return sorted;
}

// Running totals within pieces, to which those of all the earlier pieces are then added.
mlir::Value SplitCumulative(ir::CumulativeOp op, TensorBuilder& build) {
  const int64_t outer = DimsOf(op)[0];
  const int64_t length = DimsOf(op)[1];
  const int64_t inner = DimsOf(op)[2];
  const DType dtype = ir::DTypeOf(op);
  // A product's pieces could overflow where the whole does not.
  if (length <= 4 * kRunningPiece || outer * inner >= kThreadsToFillDevice / 4 || dtype == kBool ||
      op.getCombiner() == "mul")
    return nullptr;
  const int64_t pieces = llvm::divideCeilSigned(length, kRunningPiece);
  const Tensor identity = scalar::IdentityOf(op.getCombiner().str(), dtype);
  const auto running = [&](mlir::Value x, const Dims& dims) {
    return build.Make<ir::CumulativeOp>(dims, build.Reshape(x, dims), op.getCombiner());
  };
  const mlir::Value padded =
      build.Pad(build.Cast(op.getInput(), dtype == kF16 ? kF32 : dtype), {0, 0, 0},
                {0, (pieces * kRunningPiece) - length, 0}, identity);
  const mlir::Value within = build.Reshape(running(padded, {outer * pieces, kRunningPiece, inner}),
                                           {outer, pieces, kRunningPiece, inner});
  const mlir::Value ends =
      build.Slice(within, {0, 0, kRunningPiece - 1, 0}, {outer, pieces - 1, 1, inner});
  const mlir::Value earlier = build.Reshape(
      build.Pad(running(ends, {outer, pieces - 1, inner}), {0, 1, 0}, {0, 0, 0}, identity),
      {outer, pieces, 1, inner});
  mlir::Value whole =
      op.getCombiner() == "add" ? build.Binary<ir::AddOp>(within, earlier) : nullptr;
  if (op.getCombiner() == "max") whole = build.Binary<ir::MaxOp>(within, earlier);
  if (op.getCombiner() == "min") whole = build.Binary<ir::MinOp>(within, earlier);
  return build.Cast(build.Slice(build.Reshape(whole, {outer, pieces * kRunningPiece, inner}),
                                {0, 0, 0}, DimsOf(op)),
                    dtype);
}

void Apply(mlir::func::FuncOp function, llvm::function_ref<void(mlir::RewritePatternSet&)> add) {
  mlir::RewritePatternSet patterns(function.getContext());
  add(patterns);
  ir::ApplyRewrites(function, std::move(patterns));
}

}  // namespace

void LowerForCuda(mlir::func::FuncOp function) {
  CountLoops(function);
  Apply(function, [](auto& patterns) { ir::AddRewrite(patterns, ExpandConvolution); });
  // Views must have merged before a library is asked to see through them.
  ir::Simplify(function);
  Apply(function, [](auto& patterns) {
    ir::AddRewrite(patterns, AsLibraryCall);
    ir::AddRewrite(patterns, AbsorbBias);
    ir::AddRewrite(patterns, ExpandMatMul);
    ir::AddRewrite(patterns, SplitLongReduction);
    ir::AddRewrite(patterns, ExpandSort);
    ir::AddRewrite(patterns, SortScatter);
    ir::AddRewrite(patterns, SplitCumulative);
  });
  ir::Simplify(function);
  Apply(function, [](auto& patterns) {
    ir::AddRewrite(patterns, AsLibraryCall);
    ir::AddRewrite(patterns, SplitConcat);
  });
}

}  // namespace sluice::cuda
