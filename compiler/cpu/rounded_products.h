#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// A matmul of operands rounded to bf16, with sums in f32, where that is faster. Only on request:
// besides rounding, the instruction takes subnormal numbers for zeros.
mlir::Value MatMulInBFloat16(ir::MatMulOp op, ir::TensorBuilder& build, const Target& target);

}  // namespace sluice::cpu
