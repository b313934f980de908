#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compiler/pruning.h"
#include "compiler/request.h"
#include "frontend/node_store.h"

namespace sluice {

// A request as a graph of primitives in which every shape is static.
struct Specialization {
  std::shared_ptr<const NodeStore> store;
  std::vector<const Node*> feeds;  // A placeholder for each feed of the request.
  std::vector<Value> fetches;
  std::vector<const Node*> effects;  // Nodes with no outputs, which run in this order.
  // The feeds, by position, whose values decided a shape. It holds for these values only.
  std::map<size_t, Tensor> assumed_feeds;
};

// Expands the needed nodes for the feeds' shapes. The request must have passed `CheckRequest`.
// Throws with the errors of all the nodes that do not accept their inputs.
Specialization Specialize(const Request& request, const NeededNodes& needed);

// A program with the types of its feeds and fetches, and no steps yet.
Program SignatureOf(const Specialization& graph);

// Runs it on the reference evaluator.
std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> feeds);

}  // namespace sluice
