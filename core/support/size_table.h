// A run's table of sizes has those of its feeds, and then an entry for each instruction.

#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): it is also built freestanding.

namespace sluice::support {

enum class SizeOp : int64_t {  // NOLINT(performance-enum-size): it is a field of a table.
  kConstant,                   // `a` itself. For the others, `a` and `b` are earlier entries.
  kAdd,
  kMultiply,
  kDivide,
  kSmaller,
  kLarger,
  kRequireZero,  // Of `a`.
  kRequireNotZero,
  kRequireNotNegative,
};

struct SizeInstruction {
  SizeOp op;
  int64_t a = 0;
  int64_t b = 0;
};

// Fills the entries after the first `inputs`. False if a guard fails, or a size would overflow.
bool FillSizes(const SizeInstruction* instructions, int64_t count, int64_t* table, int64_t inputs);

}  // namespace sluice::support
