// What a primitive's origin alone does not say: in which turn of which loops it runs, and whether
// it computes that node or its gradient.

#pragma once

#include <memory>
#include <vector>

#include "frontend/node_store.h"

namespace sluice {

struct Circumstances {
  struct Turn {
    const Node* loop;  // The user's.
    Value index;       // An i64 scalar of the specialised graph.
  };
  std::vector<Turn> turns;          // The outermost first.
  const Node* gradients = nullptr;  // In a backward pass, the user's node that asked for it.
};

// Empty if there are none.
const Circumstances& CircumstancesOf(const std::shared_ptr<const Circumstances>& circumstances);

// While it lives, new primitives belong to that iteration of `loop`.
ContextChange InIteration(NodeStore& store, const Node& loop, Value index);

// While it lives, new primitives help to compute `origin` in these circumstances.
ContextChange OnBehalfOf(NodeStore& store, const Node* origin, Circumstances circumstances);

}  // namespace sluice
