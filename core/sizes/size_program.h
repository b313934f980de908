#pragma once

#include <cstdint>
#include <vector>

namespace sluice::symbolic {

// Works out a compiled program's sizes from those of its feeds, and checks its guards. The result
// is a table: the feeds' sizes, and then an entry for each instruction.
struct SizeProgram {
  enum class Op : uint8_t {
    kConstant,  // `a` itself. For the others, `a` and `b` are earlier entries.
    kAdd,
    kMultiply,
    kDivide,
    kSmaller,
    kLarger,
    kRequireZero,  // Of `a`.
    kRequireNotZero,
    kRequireNotNegative,
  };
  struct Instruction {
    Op op;
    int64_t a = 0;
    int64_t b = 0;
  };

  // Appends to a `table` that has the feeds' sizes. Returns false if the program does not serve
  // those: a guard fails, or a size would overflow.
  bool Run(std::vector<int64_t>& table) const;

  bool IsConstant(int64_t entry) const {
    return entry >= inputs && instructions[entry - inputs].op == Op::kConstant;
  }

  int64_t inputs = 0;
  std::vector<Instruction> instructions;
};

}  // namespace sluice::symbolic
