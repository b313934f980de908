#include "compiler/cpu/lower.h"

#include <cmath>

#include "compiler/cpu/attention_gradient.h"
#include "compiler/cpu/group_norms.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/key_patterns.h"
#include "compiler/cpu/narrow_padding.h"
#include "compiler/cpu/ordering.h"
#include "compiler/cpu/packing.h"
#include "compiler/cpu/quantized.h"
#include "compiler/cpu/requantizing.h"
#include "compiler/cpu/rounded_products.h"
#include "compiler/cpu/scatter_sums.h"
#include "compiler/cpu/scattered_views.h"
#include "compiler/cpu/small_images.h"
#include "compiler/cpu/winograd.h"
#include "compiler/passes/attention.h"
#include "compiler/passes/expansions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/quantized_operand.h"
#include "compiler/passes/split_concat.h"
#include "compiler/passes/split_reduction.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using ir::TensorBuilder;

// A reduction this long, of fewer than so many rows, is done in two stages.
constexpr int64_t kLongReduction = 1 << 15;
constexpr int64_t kManyRows = 16;
constexpr int64_t kShortestPiece = 64;

// The depthwise kernel is for images, and a sequence is an image of one row.
mlir::Value AddRowAxis(ir::ConvolutionOp op, TensorBuilder& build) {
  const auto with = [](llvm::ArrayRef<int64_t> list, int64_t first) {
    Dims longer = list;
    longer.insert(longer.begin(), first);
    return longer;
  };
  const auto with_row = [](mlir::Value images) {
    return Sizes{ir::SizeAt(images, 0), 1, ir::SizeAt(images, 1), ir::SizeAt(images, 2)};
  };
  const mlir::Value image = build.Make<ir::ConvolutionOp>(
      with_row(op), build.Reshape(op.getInput(), with_row(op.getInput())),
      build.Reshape(op.getFilter(), with(DimsOf(op.getFilter()), 1)), with(op.getStrides(), 1),
      with(op.getDilations(), 1), with(op.getLow(), 0), with(op.getHigh(), 0), op.getGroups());
  return build.Reshape(image, ir::SizesOf(op));
}

mlir::Value LowerConvolution(ir::ConvolutionOp op, TensorBuilder& build) {
  if (!ir::IsDepthwise(op)) return ir::ConvolutionAsMatMul(op, build);
  if (op.getStrides().size() == 1) return AddRowAxis(op, build);
  return SuitsDepthwiseKernel(op) ? nullptr : ir::DepthwiseAsReduction(op, build);
}

// Over an open batch, each image is a piece.
mlir::Value ReduceImagesFirst(ir::ReduceOp op, TensorBuilder& build) {
  const llvm::ArrayRef<int64_t> axes = op.getAxes();
  if (axes.size() < 2 || axes[0] != 0 || axes[1] != 1 || IsHalf(ir::DTypeOf(op))) return nullptr;
  const Size batch = ir::SizeAt(op.getInput(), 0);
  const Size terms = ir::TotalSize(op.getInput());
  if (batch.is_constant() ||
      Estimate(terms) < Estimate(batch) * Estimate(ir::TotalSize(op)) * kShortestPiece)
    return nullptr;
  const mlir::Value totals = build.Reduce(op.getInput(), op.getCombiner(), axes.drop_front());
  return build.Reduce(totals, op.getCombiner(), {0});
}

// Pieces of a long reduction can go to different threads.
mlir::Value SplitLongReduction(ir::ReduceOp op, TensorBuilder& build) {
  return ir::SplitReduction(
      op, build,
      [](int64_t outer, Size extent, int64_t inner) -> int64_t {
        if (!extent.is_constant() || extent < kLongReduction || (outer >= kManyRows && inner == 1))
          return 1;
        return static_cast<int64_t>(std::sqrt(extent.example())) / 4;
      },
      ir::Rest::kApart);
}

template <typename Op>
void AddForTarget(mlir::RewritePatternSet& patterns,
                  mlir::Value (*rewrite)(Op, TensorBuilder&, const Target&), const Target& target,
                  unsigned benefit = 1) {
  ir::AddRewrite<Op>(
      patterns,
      [rewrite, &target](Op op, TensorBuilder& build) { return rewrite(op, build, target); },
      benefit);
}

// The views that they expand into must have merged with their neighbours before anything is packed.
void ExpandGradients(mlir::func::FuncOp function, const Target& target) {
  if (!ir::AnyOp(function,
                 llvm::IsaPred<ir::ConvolutionInputGradientOp, ir::ConvolutionFilterGradientOp>))
    return;
  ir::ApplyRewrites(function, [&](mlir::RewritePatternSet& patterns) {
    ir::AddRewrite(patterns, ir::WidenHalves, /*benefit=*/2);
    AddForTarget<ir::ConvolutionInputGradientOp>(patterns, AsWinograd, target, /*benefit=*/2);
    AddForTarget<ir::ConvolutionFilterGradientOp>(patterns, AsWinograd, target, /*benefit=*/2);
    ir::AddRewrite(patterns, ir::ExpandInputGradient);
    ir::AddRewrite(patterns, ir::ExpandFilterGradient);
  });
  ir::Simplify(function);
}

// With few queries, as in decoding, the scores are small, and turning the keys would not pay.
std::optional<ir::AttentionParts> FusedParts(ir::MatMulOp op, const Target& target) {
  constexpr int64_t kMinQueries = 16;
  std::optional<ir::AttentionParts> parts = ir::AttentionParts::Match(op);
  const int lanes = target.Lanes(kF32);
  if (!parts || ir::DTypeOf(op) != kF32 || Estimate(ir::SizeAt(op, 1)) < kMinQueries ||
      !HasRuns(parts->product.getRhs(), 1, lanes) || !HasRuns(op.getRhs(), 2, lanes))
    return std::nullopt;
  return parts;
}

mlir::Value FuseAttention(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  if (op->hasAttr(ir::kScoresAttribute)) {
    return build.Make<ir::TiledMatMulOp>(ir::SizesOf(op), op.getLhs(),
                                         build.Transpose(op.getRhs(), {0, 2, 1}), Dims(),
                                         /*tf32=*/false, /*scores=*/true);
  }
  std::optional<ir::AttentionParts> parts = FusedParts(op, target);
  return parts ? parts->Fuse(op.getRhs(), /*tf32=*/false, build) : nullptr;
}

void LowerAttention(mlir::func::FuncOp function, const Target& target) {
  if (!ir::AnyOp(function, llvm::IsaPred<ir::ExpOp>)) return;
  RecomputeScoresInBlocks(function,
                          [&](ir::MatMulOp op) { return FusedParts(op, target).has_value(); });
  ir::ApplyRewrites(function, [&](mlir::RewritePatternSet& unscaling) {
    ir::AddRewrite(unscaling, ScaleQueriesNotKeys);
  });
  ir::Simplify(function);
  ir::ApplyRewrites(function, [&](mlir::RewritePatternSet& patterns) {
    AddForTarget(patterns, FuseAttention, target);
    ir::AddRewrite(patterns, ir::JoinHeads);
  });
}

// Before other patterns hide what the operands are.
void LowerQuantized(mlir::func::FuncOp function, const Target& target) {
  if (!ir::AnyOp(function,
                 [&](auto* op) { return llvm::any_of(op->getOperands(), ir::HoldsBytes); }))
    return;
  ir::ApplyRewrites(function, [&](mlir::RewritePatternSet& patterns) {
    AddForTarget(patterns, ByteConvolution, target);
    AddForTarget(patterns, BlockMatMul, target, /*benefit=*/3);
    AddForTarget(patterns, ByteMatMul, target, /*benefit=*/2);
    ir::AddRewrite(patterns, ScaleAfterMatMul);
  });
}

}  // namespace

void LowerForCpu(mlir::func::FuncOp function, const Target& target, Rounding rounding) {
  NormalizeGroupsByChannel(function);
  LowerQuantized(function, target);
  LowerAttention(function, target);
  ExpandGradients(function, target);
  ir::ApplyRewrites(function, [&](mlir::RewritePatternSet& patterns) {
    ir::AddRewrite(patterns, ir::WidenHalves, /*benefit=*/2);
    ir::AddRewrite(patterns, SmallImagesAsMatMul, /*benefit=*/3);
    ir::AddRewrite(patterns, DilatedByTaps, /*benefit=*/3);
    AddForTarget<ir::ConvolutionOp>(patterns, AsWinograd, target, /*benefit=*/2);
    ir::AddRewrite(patterns, LowerConvolution);
    ir::AddRewrite(patterns, ir::ExpandDequantize);
    ir::AddRewrite(patterns, PadAlongRows);
    ir::AddRewrite(patterns, SplitLongReduction);
    ir::AddRewrite(patterns, ReduceImagesFirst);
    ir::AddRewrite(patterns, WidenScatterSums);
    ir::AddRewrite(patterns, SortByRadix);
    ir::AddRewrite(patterns, SelectLeading);
    ir::AddRewrite(patterns, SearchByReductions);
    ir::AddRewrite(patterns, ir::SplitConcat);
    ir::AddRewrite(patterns, ShareRepeatedHeads, /*benefit=*/2);
    if (rounding == Rounding::kBf16)
      AddForTarget(patterns, MatMulInBFloat16, target, /*benefit=*/3);
    AddForTarget(patterns, PackMatMul, target);
  });
  ir::Simplify(function);
  ShortenRequantizing(function);
  LayOutScatteredViews(function, target);
}

}  // namespace sluice::cpu
