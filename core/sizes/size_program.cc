#include "core/sizes/size_program.h"

#include <algorithm>

namespace sluice::symbolic {
namespace {

using Op = SizeProgram::Op;

bool Apply(Op op, int64_t a, int64_t b, int64_t& result) {
  switch (op) {
    case Op::kAdd:
      return !__builtin_add_overflow(a, b, &result);
    case Op::kMultiply:
      return !__builtin_mul_overflow(a, b, &result);
    case Op::kDivide:
      if (a < 0 || b <= 0) return false;
      result = a / b;
      return true;
    case Op::kSmaller:
      result = std::min(a, b);
      return true;
    case Op::kLarger:
      result = std::max(a, b);
      return true;
    case Op::kRequireZero:
      return a == 0;
    case Op::kRequireNotZero:
      return a != 0;
    case Op::kRequireNotNegative:
      return a >= 0;
    case Op::kConstant:
      break;
  }
  return false;
}

}  // namespace

bool SizeProgram::Run(std::vector<int64_t>& table) const {
  table.reserve(inputs + instructions.size());
  for (const auto& [op, a, b] : instructions) {
    int64_t result = a;
    if (op != Op::kConstant && !Apply(op, table[a], table[b], result)) return false;
    table.push_back(result);
  }
  return true;
}

}  // namespace sluice::symbolic
