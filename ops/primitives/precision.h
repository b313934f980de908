#pragma once

#include "ops/primitives/math.h"

namespace sluice {

// For expansions whose intermediate results 16 bits cannot hold: runs `body` in f32 instead.
template <typename Body>
Value InAtLeastF32(Value x, const Body& body) {
  return IsHalf(x.dtype()) ? Cast(body(Cast(x, kF32)), x.dtype()) : body(x);
}

}  // namespace sluice
