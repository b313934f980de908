// Scaled dot-product attention.
//
//   Value y = MultiHeadAttention(x, x, /*heads=*/4, /*head_size=*/16, {.causal = true});

#pragma once

#include <optional>

#include "ops/nn/layers.h"

namespace sluice {

struct AttentionOptions {
  // Bools that say which keys count: [batch..., keys], or [batch..., queries, keys]. Its rank says
  // which it is. A query that is left with no key attends to nothing, and gathers zeros.
  std::optional<Value> mask;
  bool causal = false;          // Query i sees keys 0 to i.
  std::optional<double> scale;  // Of the scores; by default 1 / sqrt(depth).
  double dropout = 0;           // Of the weights, in the training phase.
};

// For each of `queries`[batch..., q, depth], a mean of `values`[batch..., k, width], weighted by
// its likeness to `keys`[batch..., k, depth]. It has no variables.
Value Attention(Value queries, Value keys, Value values, const AttentionOptions& options = {},
                Location location = Location::current());

// The four `Dense` layers. The first three have heads * head_size units, head after head.
struct AttentionProjections {
  DenseOptions query;
  DenseOptions key;
  DenseOptions value;
  DenseOptions output;
};

// `x`[batch, q, features] attends to `memory`[batch, k, any]. The result has the shape of `x`.
Value MultiHeadAttention(Value x, Value memory, int64_t heads, int64_t head_size,
                         const AttentionOptions& options = {},
                         const AttentionProjections& projections = {},
                         Location location = Location::current());

}  // namespace sluice
