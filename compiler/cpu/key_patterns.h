// Exporters scale attention's keys, and repeat them for each head of a group. Done as it is
// written, that would copy a whole cache for every token.

#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// q * (transpose(k) * s) becomes (q * s) * transpose(k), for an s that cannot make q overflow.
mlir::Value ScaleQueriesNotKeys(ir::MatMulOp op, ir::TensorBuilder& build);

// If runs of a batch have one right operand, and few rows each, a run becomes one matmul.
mlir::Value ShareRepeatedHeads(ir::MatMulOp op, ir::TensorBuilder& build);

}  // namespace sluice::cpu
