// How the right operand of a matmul reaches its kernel.

#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Whether each run of `length` elements along an axis of `view` lies together in memory.
bool HasRuns(mlir::Value view, size_t axis, int64_t length);

// Right-hand matrices [b, k, n] as the panels of a `packed_matmul`.
mlir::Value Panels(mlir::Value matrices, ir::TensorBuilder& build, const Target& target);

// A `packed_matmul`, whose panels are not copied if too few rows would share the cost.
mlir::Value PackMatMul(ir::MatMulOp op, ir::TensorBuilder& build, const Target& target);

}  // namespace sluice::cpu
