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
  struct Variable {
    const Node* placeholder;  // Its origin is the user's variable.
    Value written;            // Empty if it is only read.
  };
  std::vector<Variable> variables;  // In order of definition.
  std::vector<Value> fetches;
  std::vector<const Node*> effects;  // Those at the top level, which run in this order.
  // The feeds, by position, whose values decided a shape or a branch. It holds for these values
  // only.
  std::map<size_t, Tensor> assumed_feeds;

  // The fetches, then the values of the variables that are written.
  std::vector<Value> Results() const;
};

// Expands the needed nodes for the feeds' shapes. The request must have passed `CheckRequest`.
// Throws with the errors of all the nodes that do not accept their inputs.
Specialization Specialize(const Request& request, const NeededNodes& needed);

// A program with the types of its feeds and fetches, and no steps yet.
Program SignatureOf(const Specialization& graph);

// Runs it on the reference evaluator: from the feeds and then the variables, to `Results`.
std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> inputs,
                             const std::function<void(std::string_view)>& print);

}  // namespace sluice
