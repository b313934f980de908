#pragma once

#include "frontend/op_def.h"

namespace sluice {

// A tensor of which some axes are joined into one, and positions along that.
struct Rows {
  Value table;
  Value numbers;
};

// The last axis of `coordinates` runs over the axes of `x` from `first_axis` on. A coordinate that
// is out of range fails the run.
Rows AsRows(const Expansion& op, Value x, Value coordinates, int64_t first_axis = 0);

}  // namespace sluice
