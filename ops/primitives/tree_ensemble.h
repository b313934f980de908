// The primitive that evaluates decision trees. Only expansions use it.

#pragma once

#include "frontend/value.h"
#include "ops/primitives/combine.h"

namespace sluice::primitive {

// The columns of the table of nodes.
enum TreeField : uint8_t {
  kTreeFeature,    // In a leaf, the row of `leaves` that it gives.
  kTreeThreshold,  // A leaf has one that no feature exceeds.
  kTreeChild,      // The first of two adjacent rows. A leaf has its own.
  kTreeFields
};

// result[i, g, :] combines the leaves that row i of `x`[n, features] reaches from each of
// `roots`[g, trees], in order. `nodes` is [count, kTreeFields]. Those three are all u32 or all u64,
// as integers compare in half the time that floats do. `leaves`[rows, width] is f32 or f64.
//
// A walk takes `depth` steps. Each goes to the node's first child, or to its second if the feature
// is greater than the threshold, so a walk stays at a leaf. The numbers of features and of nodes
// are powers of two, and their indices wrap. Too large a row of `leaves` stands for the last.
Value TreeEnsemble(Value x, Value nodes, Value roots, Value leaves, int64_t depth,
                   Combine combiner);

}  // namespace sluice::primitive
