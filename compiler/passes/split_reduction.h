#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Into about how many pieces to cut the middle axis of [outer, extent, inner]; 1 for no cut.
using PiecesFor = llvm::function_ref<int64_t(int64_t outer, Size extent, int64_t inner)>;

// What becomes of the elements that even pieces leave over. Padding costs every load a mask, and a
// piece apart may cost a kernel.
enum class Rest : uint8_t { kPadded, kApart };

// A reduction of the pieces of its first run of adjacent axes, and then one of their totals. It is
// a rewrite in the sense of patterns.h.
mlir::Value SplitReduction(ReduceOp op, TensorBuilder& build, PiecesFor pieces_for,
                           Rest rest = Rest::kPadded);

}  // namespace sluice::ir
