#pragma once

#include <optional>

#include "frontend/op_def.h"

namespace sluice {

// How many steps lead from one integer up to, or down to, another: exactly, and none if they lead
// away. It is at most one more than a tensor can have elements. The step must not be zero.
int64_t IntegerStepCount(int64_t start, int64_t limit, int64_t step);

// The integers from `start` towards `limit`, `delta` apart. All three are scalars. Its
// length is symbolic if they are.
Value IntegerRange(const Expansion& op, Value start, Value limit, Value delta);

// The same for floats, if they are whole numbers and some are cast from open sizes, as PyTorch's
// `arange` has them. Nothing otherwise.
std::optional<Value> OpenRangeOfFloats(const Expansion& op, Value start, Value limit, Value delta);

}  // namespace sluice
