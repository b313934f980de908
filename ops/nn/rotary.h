#pragma once

#include "frontend/value.h"

namespace sluice {

struct RotaryOptions {
  double base = 10000;  // Pair i turns by position * base^(-2 i / depth).
  // Whether a pair is two neighbours, as in GPT-J, and not one from each half, as in Llama.
  bool interleaved = false;
};

// Rotary position embeddings: turns the pairs of `x`[..., time, depth]. The integer `positions` are
// [time], or broadcast against `x` without its last axis.
Value RotaryEmbedding(Value x, Value positions, const RotaryOptions& options = {},
                      Location location = Location::current());

}  // namespace sluice
