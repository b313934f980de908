#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// A scatter that adds f16 or f32, as ops that keep each row's total in f64 and round it once. Any
// number of updates may go to one row, so a narrow running total could lose all accuracy. It is a
// rewrite in the sense of patterns.h.
mlir::Value WidenScatterSums(ir::ScatterOp op, ir::TensorBuilder& build);

}  // namespace sluice::cpu
