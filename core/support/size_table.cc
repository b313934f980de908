#include "core/support/size_table.h"

#include "core/support/memory.h"

namespace sluice::support {
namespace {

bool Apply(SizeOp op, int64_t a, int64_t b, int64_t& result) {
  switch (op) {
    case SizeOp::kAdd:
      return !__builtin_add_overflow(a, b, &result);
    case SizeOp::kMultiply:
      return !__builtin_mul_overflow(a, b, &result);
    case SizeOp::kDivide:
      if (a < 0 || b <= 0) return false;
      result = a / b;
      return true;
    case SizeOp::kSmaller:
      result = Min(a, b);
      return true;
    case SizeOp::kLarger:
      result = Max(a, b);
      return true;
    case SizeOp::kRequireZero:
      return a == 0;
    case SizeOp::kRequireNotZero:
      return a != 0;
    case SizeOp::kRequireNotNegative:
      return a >= 0;
    case SizeOp::kConstant:
      break;
  }
  return false;
}

}  // namespace

bool FillSizes(const SizeInstruction* instructions, int64_t count, int64_t* table, int64_t inputs) {
  for (int64_t i = 0; i < count; ++i) {
    const auto [op, a, b] = instructions[i];
    int64_t result = a;
    if (op != SizeOp::kConstant && !Apply(op, table[a], table[b], result)) return false;
    table[inputs + i] = result;
  }
  return true;
}

}  // namespace sluice::support
