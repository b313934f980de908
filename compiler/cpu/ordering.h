// How the CPU sorts, and finds the greatest.

#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// For all but short rows, and those of which only the first few are wanted.
mlir::Value SortByRadix(ir::ArgSortOp op, ir::TensorBuilder& build);
// The start of a sorted row, by a heap.
mlir::Value SelectLeading(ir::SliceOp op, ir::TensorBuilder& build);
// Along a long row: the extreme, and then the first position that has it. Both run on vectors.
mlir::Value SearchByReductions(ir::ArgReduceOp op, ir::TensorBuilder& build);

}  // namespace sluice::cpu
