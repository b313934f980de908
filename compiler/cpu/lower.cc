#include "compiler/cpu/lower.h"

#include <cmath>

#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/tiling.h"
#include "compiler/cpu/winograd.h"
#include "compiler/passes/expansions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/split_reduction.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using ir::TensorBuilder;

// A reduction this long, of fewer than so many rows, is done in two stages.
constexpr int64_t kLongReduction = 1 << 15;
constexpr int64_t kManyRows = 16;

// The depthwise kernel is for images, and a sequence is an image of one row.
mlir::Value AddRowAxis(ir::ConvolutionOp op, TensorBuilder& build) {
  const auto with = [](llvm::ArrayRef<int64_t> list, int64_t position, int64_t entry) {
    Dims longer = list;
    longer.insert(longer.begin() + position, entry);
    return longer;
  };
  const mlir::Value image = build.Make<ir::ConvolutionOp>(
      with(DimsOf(op), 1, 1), build.Reshape(op.getInput(), with(DimsOf(op.getInput()), 1, 1)),
      build.Reshape(op.getFilter(), with(DimsOf(op.getFilter()), 0, 1)),
      with(op.getStrides(), 0, 1), with(op.getDilations(), 0, 1), with(op.getLow(), 0, 0),
      with(op.getHigh(), 0, 0), op.getGroups());
  return build.Reshape(image, DimsOf(op));
}

mlir::Value LowerConvolution(ir::ConvolutionOp op, TensorBuilder& build) {
  if (!ir::IsDepthwise(op)) return ir::ConvolutionAsMatMul(op, build);
  if (op.getStrides().size() == 1) return AddRowAxis(op, build);
  return SuitsDepthwiseKernel(op) ? nullptr : ir::DepthwiseAsReduction(op, build);
}

mlir::Value PackMatMul(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  const int64_t batch = DimsOf(op.getRhs())[0];
  const int64_t depth = DimsOf(op.getRhs())[1];
  const int64_t columns = DimsOf(op.getRhs())[2];
  if (columns == 1) {  // Its vectors had better run along the depth.
    const mlir::Value column = build.Reshape(op.getRhs(), {batch, 1, depth});
    return build.Reduce(build.Binary<ir::MulOp>(op.getLhs(), column), "add", {2});
  }
  return build.Make<ir::PackedMatMulOp>(DimsOf(op), op.getLhs(),
                                        Panels(op.getRhs(), build, target));
}

// Pieces of a long reduction can go to different threads, and a sum of sums loses less to rounding.
mlir::Value SplitLongReduction(ir::ReduceOp op, TensorBuilder& build) {
  return ir::SplitReduction(op, build, [](int64_t outer, int64_t extent, int64_t inner) -> int64_t {
    if (extent < kLongReduction || (outer >= kManyRows && inner == 1)) return 1;
    return static_cast<int64_t>(std::sqrt(extent)) / 4;
  });
}

// The views that they expand into must have merged with their neighbours before anything is packed.
void ExpandGradients(mlir::func::FuncOp function) {
  const mlir::WalkResult search = function.walk([](mlir::Operation* op) {
    return mlir::isa<ir::ConvolutionInputGradientOp, ir::ConvolutionFilterGradientOp>(op)
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  });
  if (!search.wasInterrupted()) return;
  mlir::RewritePatternSet patterns(function.getContext());
  ir::AddRewrite(patterns, ir::WidenHalves, /*benefit=*/2);
  ir::AddRewrite(patterns, ir::ExpandInputGradient);
  ir::AddRewrite(patterns, ir::ExpandFilterGradient);
  ir::ApplyRewrites(function, std::move(patterns));
  ir::Simplify(function);
}

}  // namespace

mlir::Value Panels(mlir::Value matrices, TensorBuilder& build, const Target& target) {
  const int64_t batch = DimsOf(matrices)[0];
  const int64_t depth = DimsOf(matrices)[1];
  const int64_t columns = DimsOf(matrices)[2];
  const int64_t width = PanelWidth(target, ir::DTypeOf(matrices), depth, columns);
  const int64_t panels = llvm::divideCeilSigned(columns, width);
  const mlir::Value padded = build.Pad(matrices, {0, 0, 0}, {0, 0, (panels * width) - columns});
  return build.Transpose(build.Reshape(padded, {batch, depth, panels, width}), {0, 2, 1, 3});
}

void LowerForCpu(mlir::func::FuncOp function, const Target& target) {
  ExpandGradients(function);
  mlir::RewritePatternSet patterns(function.getContext());
  ir::AddRewrite(patterns, ir::WidenHalves, /*benefit=*/2);
  ir::AddRewrite<ir::ConvolutionOp>(
      patterns,
      [&](ir::ConvolutionOp op, TensorBuilder& build) { return AsWinograd(op, build, target); },
      /*benefit=*/2);
  ir::AddRewrite(patterns, LowerConvolution);
  ir::AddRewrite(patterns, SplitLongReduction);
  ir::AddRewrite<ir::MatMulOp>(patterns, [&](ir::MatMulOp op, TensorBuilder& build) {
    return PackMatMul(op, build, target);
  });
  ir::ApplyRewrites(function, std::move(patterns));
  ir::Simplify(function);
}

}  // namespace sluice::cpu
