// The loops of a long sum. One running total loses accuracy in proportion to its number of terms,
// so the terms are summed in blocks, and the blocks' totals in blocks again.

#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// Several sums that advance together, such as the vectors of a register tile.
struct BlockedSum {
  using Values = KernelBuilder::Values;

  // `totals` after `step` has run at each position within `extents`, in row-major order.
  Values Emit(KernelBuilder& k, const Sizes& extents, const Values& totals) const;

  DType dtype;
  int64_t block;  // The most steps that share one running total.
  llvm::function_ref<Values(const Position&, const Values& totals)> step;
  // Room for the totals, if any. An open sum that turns out to be one block then stays in
  // registers.
  mlir::Value spill;
};

}  // namespace sluice::codegen
