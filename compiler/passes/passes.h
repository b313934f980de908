// The passes that every device shares, in the order in which they run.

#pragma once

#include "compiler/passes/weight_cache.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::ir {

// Applies the patterns of patterns.h until none matches, and removes repeated and dead ops.
void Simplify(mlir::func::FuncOp function);

// Replaces what is computed from constants alone, packed weights above all, by its value.
// Panels are stored in the first of `narrow_types` that loses nothing.
void FoldWeights(mlir::func::FuncOp function, WeightCache& cache,
                 std::span<const DType> narrow_types = {});

// Moves what does not change from one iteration to the next out of loops.
void HoistInvariants(mlir::func::FuncOp function);

// Moves what is computed from unwritten variables alone to a function of this name beside it, which
// has the same arguments. Its results become further arguments of the first.
// Each result says how it is computed, as a hash, and from which arguments.
inline constexpr const char* kPrecomputationName = "precompute";
inline constexpr const char* kRecipeAttribute = "sluice.recipe";
inline constexpr const char* kSourcesAttribute = "sluice.sources";
void SeparatePrecomputed(mlir::func::FuncOp function);

// Moves every computation into a `sluice.fusion`. Matmuls must have been packed.
void Fuse(mlir::func::FuncOp function);

// Adds the copies without which two aliases (see alias.h) would need one value in two places.
void CopyForAliases(mlir::func::FuncOp function);

// Joins maps that make one pass over the same elements, such as an optimiser's, into one kernel.
void MergeMaps(mlir::func::FuncOp function);

// Makes one kernel of many that differ only in scalar constants.
void ShareKernels(mlir::func::FuncOp function);

// Orders the kernels that overwrite variables and carried values after all readers of the old ones.
void WriteInPlace(mlir::func::FuncOp function);

struct MemoryPolicy {
  int64_t alignment = 64;
  // No place is used again until the arena has this size. Sharing one puts two kernels in order.
  int64_t unshared_bytes = 0;
  // Whether a tensor of open size may run on into the next buffers.
  bool overlaps_open_buffers = false;
};

// Places every result, and records the arena's size on the function.
void PlanMemory(mlir::func::FuncOp function, const MemoryPolicy& policy = {});

}  // namespace sluice::ir
