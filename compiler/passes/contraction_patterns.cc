// Scales and biases stay where the graph has them, in a contraction's epilogue. Moved into the
// weights, or merged, they would round before a cancellation that was meant to be exact.

#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"

namespace sluice::ir {
namespace {

mlir::Value AbsorbPadding(ConvolutionOp op, TensorBuilder& build) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  const std::optional<Tensor> fill = pad ? SplatValue(pad.getFill()) : std::nullopt;
  if (!fill || fill->Cast(kF64).item<double>() != 0) return nullptr;
  Sizes added = SizesOf(pad);
  for (int64_t axis = 0; axis < RankOf(pad); ++axis) added[axis] -= SizeAt(pad.getInput(), axis);
  if (!AreConstant(added) || added.front() != 0 || added.back() != 0) return nullptr;
  Dims low = op.getLow();
  Dims high = op.getHigh();
  for (size_t i = 0; i < low.size(); ++i) {
    low[i] += pad.getLow()[i + 1];
    high[i] += pad.getHigh()[i + 1];
  }
  return build.Make<ConvolutionOp>(SizesOf(op), pad.getInput(), op.getFilter(), op.getStrides(),
                                   op.getDilations(), low, high, op.getGroups());
}

}  // namespace

void AddContractionPatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, AbsorbPadding);
}

}  // namespace sluice::ir
