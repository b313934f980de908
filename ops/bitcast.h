#pragma once

#include "frontend/value.h"

namespace sluice {

// The same bytes as elements of another type, least significant first. A narrower type adds a last
// axis, and a wider one takes that axis away. A byte other than zero is a true bool.
Value Bitcast(Value x, DType dtype, Location location = Location::current());

// The unsigned integer type of the same width.
DType UnsignedLike(DType dtype);

}  // namespace sluice
