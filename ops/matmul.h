#pragma once

#include "frontend/value.h"

namespace sluice {

// `a`[..., m, k] times `b`[..., k, n]; the leading axes broadcast. `SwapAxes` on either operand
// costs no copy of its own.
Value MatMul(Operand a, Operand b, Location location = Location::current());

}  // namespace sluice
