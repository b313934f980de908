#pragma once

#include "ops/math.h"

namespace sluice {

// For expansions whose intermediate results f16 cannot hold: runs `body` in f32 instead.
template <typename Body>
Value InAtLeastF32(Value x, const Body& body) {
  return x.dtype() == kF16 ? Cast(body(Cast(x, kF32)), kF16) : body(x);
}

}  // namespace sluice
