#pragma once

#include "frontend/value.h"

namespace sluice {

// For expansions. For each of `values`[rows, n], how many elements of its row of `sorted`[rows, m]
// are less, or perhaps equal, as i64.
Value CountBelow(Value sorted, Value values, bool or_equal);

}  // namespace sluice
