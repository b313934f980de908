// Contractions and `dequantize` in terms of simpler ops, for a device to use where it has nothing
// better. Those that take an op are rewrites in the sense of patterns.h.

#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Whether a convolution, or either of its gradients, has several groups of one input channel.
bool IsDepthwise(mlir::Operation* op);

// A contraction of halves as one of f32, between casts. Null for any other op.
mlir::Value WidenHalves(mlir::Operation* op, TensorBuilder& build);

// Element-wise ops on a view of the codes.
mlir::Value ExpandDequantize(DequantizeOp op, TensorBuilder& build);

// A matmul whose left operand is a view of the input's windows.
mlir::Value ConvolutionAsMatMul(ConvolutionOp op, TensorBuilder& build);
// With one input channel to a group, there is nothing for a matmul to reuse.
mlir::Value DepthwiseAsReduction(ConvolutionOp op, TensorBuilder& build);

// A convolution with the filter turned round, or else each window's share of the gradient, added
// where the windows overlap.
mlir::Value ExpandInputGradient(ConvolutionInputGradientOp op, TensorBuilder& build);
// A matmul over the pixels, or a reduction if it is depthwise.
mlir::Value ExpandFilterGradient(ConvolutionFilterGradientOp op, TensorBuilder& build);

}  // namespace sluice::ir
