// Reverse-mode differentiation of a specialised graph.
//
// The backward pass of a branch or a loop body computes that region again, and differentiates the
// copy. So regions nest with no further thought, and a loop tapes only what it carries, and the
// results of its contractions and of some gathers. Whatever is not used is never run.

#pragma once

#include <vector>

#include "frontend/node_store.h"

namespace sluice::autodiff {

struct Seed {
  Value value;
  Value gradient;
};

// The gradient of each source, built in the current region; zeros where the seeds do not depend on
// it. Nodes before `first_id` are not looked into.
std::vector<Value> Backpropagate(NodeStore& store, const std::vector<Seed>& seeds,
                                 const std::vector<Value>& sources, int64_t first_id = 0);

}  // namespace sluice::autodiff
