// Finds attention among the primitives. These are rewrites in the sense of passes/patterns.h.

#pragma once

#include "compiler/dialect/tensor_builder.h"
#include "core/device.h"

namespace sluice::cuda {

// A softmax of anything that follows element by element from a matmul, times values. It applies
// only if nothing else uses the scores or the weights.
mlir::Value FuseAttention(ir::MatMulOp op, Rounding rounding, ir::TensorBuilder& build);

// Has an attention write its heads side by side, in place of the transpose that would put them so.
mlir::Value JoinHeads(ir::TransposeOp op, ir::TensorBuilder& build);

}  // namespace sluice::cuda
