#pragma once

#include <vector>

#include "frontend/graph.h"
#include "frontend/node.h"

namespace sluice::data {

// The function of a map or a filter, copied into a graph of its own, where it is a run like any
// other. The copies keep their names and lines.
struct FunctionGraph {
  explicit FunctionGraph(const Region& function);

  // The values from outside that each call must be given.
  std::vector<Value> CapturedValues() const;
  std::vector<Tensor> Constants() const;

  Graph graph;
  std::vector<Value> arguments;  // Placeholders.
  std::vector<Value> results;
  std::vector<const Node*> effects;

  // What it needs from outside.
  struct Copy {
    Value original;
    Value copy;
  };
  std::vector<Copy> captures;  // The copies are placeholders.
  std::vector<Copy> variables;
};

}  // namespace sluice::data
