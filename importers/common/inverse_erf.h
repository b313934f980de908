#pragma once

#include "frontend/value.h"

namespace sluice {

// The inverses of `Erf`, and of the standard normal distribution function.
Value Erfinv(Value y);
Value NormalQuantile(Value p);

}  // namespace sluice
