// How the right operand of a matmul reaches its kernel.

#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Whether each run of `length` elements along an axis of `view` lies together in memory.
bool HasRuns(mlir::Value view, size_t axis, int64_t length);

// Whether the panels would be made anew each time that `op` runs.
bool PacksEachTime(ir::MatMulOp op);

// Marks a view as one to copy, in its own order.
mlir::Value LaidOut(mlir::Value tensor);

// Right-hand matrices [b, k, n] as the panels of a `packed_matmul`.
mlir::Value Panels(mlir::Value matrices, ir::TensorBuilder& build, const Target& target);

// A `packed_matmul` of bytes or of bf16, whose panels have a word of the depth's steps together.
mlir::Value ProductOfWords(mlir::Value lhs, mlir::Value rhs, const Sizes& sizes,
                           ir::TensorBuilder& build, const Target& target);

// A `packed_matmul`, whose panels are not copied if too few rows would share the cost.
mlir::Value PackMatMul(ir::MatMulOp op, ir::TensorBuilder& build, const Target& target);

}  // namespace sluice::cpu
