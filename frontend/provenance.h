// What a primitive's origin alone does not say: in which iteration of which loops it runs, and
// whether it computes that node or its gradient.

#pragma once

#include <memory>
#include <vector>

#include "frontend/node_store.h"

namespace sluice {

struct Provenance {
  struct LoopIteration {
    const Node* loop;  // The user's.
    Value index;       // An i64 scalar of the specialised graph.
  };
  std::vector<LoopIteration> iterations;  // The outermost first.
  const Node* gradients = nullptr;        // In a backward pass, the user's node that asked for it.
};

// Empty if there is none.
const Provenance& ProvenanceOf(const std::shared_ptr<const Provenance>& provenance);

// While it lives, new primitives belong to that iteration of `loop`.
ContextChange InIteration(NodeStore& store, const Node& loop, Value index);

// While it lives, new primitives help to compute `origin` with this provenance.
ContextChange OnBehalfOf(NodeStore& store, const Node* origin, Provenance provenance);

}  // namespace sluice
