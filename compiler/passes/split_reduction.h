#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Into about how many pieces to cut the middle axis of [outer, extent, inner]; 1 for no cut.
using PiecesFor = llvm::function_ref<int64_t(int64_t outer, Size extent, int64_t inner)>;

// A reduction of the pieces of its first run of adjacent axes, and then one of their totals. It is
// a rewrite in the sense of patterns.h.
mlir::Value SplitReduction(ReduceOp op, TensorBuilder& build, PiecesFor pieces_for);

}  // namespace sluice::ir
