// The passes that every device shares, in the order in which they run.

#pragma once

#include "compiler/passes/weight_cache.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::ir {

// Applies the patterns of patterns.h until none matches, and removes repeated and dead ops.
void Simplify(mlir::func::FuncOp function);

// Replaces what is computed from constants alone, packed weights above all, by its value.
void FoldWeights(mlir::func::FuncOp function, WeightCache& cache);

// Moves every computation into a `sluice.fusion`, and gives each result of the function its own.
// Matmuls must have been packed.
void Fuse(mlir::func::FuncOp function);

// Places each fusion's result, and records the arena's size on the function.
void PlanMemory(mlir::func::FuncOp function);

}  // namespace sluice::ir
