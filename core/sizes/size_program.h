#pragma once

#include <cstdint>
#include <vector>

#include "core/support/size_table.h"

namespace sluice::symbolic {

// Works out a compiled program's sizes from those of its feeds, and checks its guards. The result
// is a table: the feeds' sizes, and then an entry for each instruction.
struct SizeProgram {
  using Op = support::SizeOp;

  // Appends to a `table` that has the feeds' sizes. Returns false if the program does not serve
  // those: a guard fails, or a size would overflow.
  bool Run(std::vector<int64_t>& table) const;

  bool IsConstant(int64_t entry) const {
    return entry >= inputs && instructions[entry - inputs].op == Op::kConstant;
  }

  int64_t inputs = 0;
  std::vector<support::SizeInstruction> instructions;
};

}  // namespace sluice::symbolic
