// Scaled dot-product attention.
//
//   Value y = MultiHeadAttention(x, x, /*heads=*/4, /*head_size=*/16, {.causal = true});

#pragma once

#include <optional>
#include <string>

#include "ops/nn/key_value_cache.h"
#include "ops/nn/layers.h"
#include "ops/nn/rotary.h"

namespace sluice {

// Where the diagonal of a causal mask lies among q queries and k keys.
enum class CausalAlignment : uint8_t {
  kTopLeft,      // Query i sees keys 0 to i.
  kBottomRight,  // Query i sees keys 0 to i + k - q: the queries are the last steps, as in
                 // decoding.
};

// Masks are bools, and a key counts only where all that are given are true. A query that is left
// with no key attends to nothing, and gathers zeros.
struct AttentionOptions {
  // A `pair_mask` if it has the queries' rank, and a `key_mask` if it has one axis fewer. It is
  // refused if its sizes would also fit [queries, keys], unless a name shows its axis is the batch.
  std::optional<Value> mask;
  bool causal = false;          // No query sees a later step.
  std::optional<double> scale;  // Of the scores; by default 1 / sqrt(depth).
  double dropout = 0;           // Of the weights, in the training phase.
  // Causal attention needs one unless there are as many queries as keys.
  std::optional<CausalAlignment> alignment;
  std::optional<Value> key_mask;   // [batch..., keys]
  std::optional<Value> pair_mask;  // [queries, keys], or [batch..., queries, keys]
  std::string name;                // As in layers.h.
  // For `MultiHeadAttention`: fewer heads of keys and values, each for a run of those of the
  // queries.
  std::optional<int64_t> key_value_heads;
  std::optional<RotaryOptions> rotary;  // Of the queries and the keys.
  // The keys and values are then only the new steps, and masks are over the cache's capacity.
  KeyValueCache* cache = nullptr;
};

// For each of `queries`[batch..., q, depth], a mean of `values`[batch..., k, width], weighted by
// its likeness to `keys`[batch..., k, depth]. The last axis of the batch, that of the heads, may be
// a multiple for the queries of what it is for the others.
Value Attention(Value queries, Value keys, Value values, const AttentionOptions& options = {},
                Location location = Location::current());

// The four `Dense` layers. The first three have `head_size` units for each of their heads in turn.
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
