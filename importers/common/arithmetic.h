// What keeps an expansion's intermediate results within the range of their type.

#pragma once

#include "frontend/value.h"

namespace sluice {

// `x`, with f16 cast to f32. Counts, sums and squares soon outgrow f16.
Value AtLeastF32(Value x);

// Of a float type.
double LargestFinite(DType dtype);

// start + i * step, for each i below `count`. Both are scalars of one type.
Value Progression(Value start, Value step, int64_t count);

}  // namespace sluice
