#pragma once

#include "frontend/value.h"

namespace sluice {

// `x`, which the ops after it may take to have this shape. A run fails if it has another.
Value EnsureShape(Value x, const Shape& shape, Location location = Location::current());

}  // namespace sluice
