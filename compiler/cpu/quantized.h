// Contractions of quantised operands, as rewrites in the sense of passes/patterns.h.

#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Those with two operands of bytes become products of the bytes. The zero points and the scales go
// into the epilogue. In f32, that is done only where the processor gains by it.
mlir::Value ByteMatMul(ir::MatMulOp op, ir::TensorBuilder& build, const Target& target);
mlir::Value ByteConvolution(ir::ConvolutionOp op, ir::TensorBuilder& build, const Target& target);

// A weight's scale for each column goes into the epilogue, which leaves panels that fit bytes.
mlir::Value ScaleAfterMatMul(ir::MatMulOp op, ir::TensorBuilder& build);

// A matmul by the transpose of a `dequantize`, as a `block_matmul`.
mlir::Value BlockMatMul(ir::MatMulOp op, ir::TensorBuilder& build, const Target& target);

}  // namespace sluice::cpu
