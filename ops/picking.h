#pragma once

#include "frontend/value.h"

namespace sluice {

// For expansions. Position i along `axis` of the result is position `picks[i]` of `x`, or the
// nearest one that exists. Picks that only repeat each element cost no table.
Value PickAlong(Value x, int axis, Dims picks);

// Each element so many times in a row.
Value RepeatAlong(Value x, int axis, int64_t repeats);

}  // namespace sluice
