// The loops of a long sum. One running total loses accuracy in proportion to its number of terms,
// so the terms are summed in blocks, and the blocks' totals in blocks again.

#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// Several sums that advance together, such as the vectors of a register tile.
struct BlockedSum {
  using Values = KernelBuilder::Values;

  // `totals` after `step` has run at each position within `extents`, in row-major order.
  Values Emit(KernelBuilder& k, llvm::ArrayRef<int64_t> extents, const Values& totals) const;

  DType dtype;
  int64_t block;  // The most steps that share one running total.
  llvm::function_ref<Values(const Position&, const Values& totals)> step;
};

}  // namespace sluice::codegen
