#pragma once

#include "ops/random.h"

namespace sluice {

// They apply in this order.
struct SamplingOptions {
  double temperature = 1;  // Divides the logits. Zero always takes the largest.
  int64_t top_k = 0;       // Only so many of the likeliest classes are drawn from; zero means all.
  double top_p = 1;        // Only the fewest of the likeliest whose probabilities add up to this.
  RandomOptions random;
};

// Draws a class for each row of `logits`[..., classes], as i64[...].
Value SampleCategorical(Value logits, const SamplingOptions& options = {},
                        Location location = Location::current());

}  // namespace sluice
