// Who computes each matmul and convolution: a library, the tiled kernel or a reduction. Those that
// take a builder are rewrites in the sense of passes/patterns.h.

#pragma once

#include "compiler/dialect/tensor_builder.h"
#include "core/device.h"

namespace sluice::cuda {

// Leaves a call of cuDNN, or else matmuls and reductions. It takes any op.
mlir::Value LowerConvolution(mlir::Operation* op, Rounding rounding, ir::TensorBuilder& build);
mlir::Value LowerMatMul(ir::MatMulOp op, Rounding rounding, ir::TensorBuilder& build);

// An operand as a contraction takes it.
mlir::Value Rounded(mlir::Value operand, Rounding rounding, ir::TensorBuilder& build);

}  // namespace sluice::cuda
