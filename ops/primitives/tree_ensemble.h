// The primitive that evaluates decision trees. Only expansions use it.

#pragma once

#include <string>

#include "frontend/value.h"

namespace sluice::primitive {

// The columns of the table of nodes. Its elements are signed integers as wide as a feature.
enum TreeField : uint8_t {
  kTreeFeature,    // In a leaf, the row of `leaves` that it gives.
  kTreeThreshold,  // The bits of a float. A leaf has infinity.
  kTreeChild,      // The first of two adjacent rows. A leaf has its own.
  kTreeFields
};

// result[i, g, :] combines the leaves that row i of `x`[n, features] reaches from each of
// `roots`[g, trees], in order. `nodes` is [count, kTreeFields], and `leaves` is [rows, width].
//
// A walk takes `depth` steps. Each goes to the node's first child, or to its second if the feature
// is greater than the threshold, so a walk stays at a leaf. All indices are read as unsigned, and
// one that is too large stands for the last.
Value TreeEnsemble(Value x, Value nodes, Value roots, Value leaves, int64_t depth,
                   const std::string& combiner);

// The element type of `nodes` and `roots`, for f32 or f64 features.
inline DType TreeIndexType(DType features) { return features == kF64 ? kI64 : kI32; }

}  // namespace sluice::primitive
