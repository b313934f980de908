// Trains attention in memory that grows with a sequence's length, and not with its square.

#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Long scores that several matmuls read, as those of a gradient do, are computed again for a block
// of queries at a time, in a loop. A last reader for which `is_fused` holds is left as it is.
void RecomputeScoresInBlocks(mlir::func::FuncOp function,
                             llvm::function_ref<bool(ir::MatMulOp)> is_fused);

}  // namespace sluice::cpu
