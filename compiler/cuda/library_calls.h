// Contractions as calls of cuBLAS and cuDNN.

#pragma once

#include "compiler/dialect/tensor_builder.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

bool SuitsCublas(ir::MatMulOp op);
// For a convolution, or one of its gradients.
bool SuitsCudnn(mlir::Operation* op);

// The results have the operands' type.
mlir::Value AsGemm(mlir::Value lhs, mlir::Value rhs, ir::TensorBuilder& build);
mlir::Value AsLibraryConvolution(mlir::Operation* op, mlir::Value first, mlir::Value second,
                                 ir::TensorBuilder& build);

// These are rewrites in the sense of passes/patterns.h. The first takes any op. The second rounds
// the bias of a product that has been narrowed, if it `may_narrow`.
mlir::Value DropReshapes(mlir::Operation* op, ir::TensorBuilder& build);
mlir::Value AbsorbBias(ir::AddOp op, bool may_narrow, ir::TensorBuilder& build);

using AmountOf = llvm::function_ref<Amount(Size)>;

Element ElementOf(mlir::Value tensor);
// Where the first matrix of each operand starts, in bytes.
std::array<Size, 2> StartsOf(ir::GemmOp op);
Gemm Describe(ir::GemmOp op, AmountOf amount_of);
Convolution Describe(ir::LibraryConvolutionOp op, AmountOf amount_of);

}  // namespace sluice::cuda
