// Which contractions go to cuBLAS and cuDNN, and in what form.

#pragma once

#include "compiler/dialect/tensor_builder.h"
#include "core/cuda/schedule.h"

namespace sluice::cuda {

// For a matmul, a convolution, or one of its gradients.
bool SuitsLibrary(mlir::Operation* op);

// These are rewrites in the sense of passes/patterns.h. The first takes any op.
mlir::Value AsLibraryCall(mlir::Operation* op, ir::TensorBuilder& build);
mlir::Value AbsorbBias(ir::AddOp op, ir::TensorBuilder& build);

Element ElementOf(mlir::Value tensor);
Gemm Describe(ir::GemmOp op);
Convolution Describe(ir::LibraryConvolutionOp op);

}  // namespace sluice::cuda
