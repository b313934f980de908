#pragma once

#include "core/sizes/names.h"
#include "frontend/value.h"

namespace sluice {

// For expansions. Position i along `axis` of the result is position `picks[i]` of `x`, or the
// nearest one that exists. Picks that only repeat each element cost no table.
Value PickAlong(Value x, int axis, Dims picks);
// The same for a vector of i64 that follows from nothing but its own length and that of the axis.
// Either may be open.
Value PickAlong(Value x, int axis, Value picks);
// Whether such a table becomes a constant. Otherwise each run computes it.
bool IsWorkedOutWhenCompiling(Size extent, Size count);

// Each element so many times in a row.
Value RepeatAlong(Value x, int axis, int64_t repeats);

}  // namespace sluice
