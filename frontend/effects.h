// Order between nodes that pass each other no data.

#pragma once

#include <memory>
#include <vector>

#include "frontend/graph.h"

namespace sluice {

// While it lives, the nodes that this thread adds to the effects' graph need them, and come after.
//
//   Effect clip = Assign(w, Clip(w, -1, 1));
//   ControlDependencies after({clip});
//   Value y = MatMul(x, w);  // Reads the clipped weights.
class ControlDependencies {
 public:
  explicit ControlDependencies(const std::vector<Effect>& effects);
  ~ControlDependencies();

  ControlDependencies(const ControlDependencies&) = delete;
  ControlDependencies& operator=(const ControlDependencies&) = delete;

 private:
  Graph graph_;
  std::unique_ptr<ContextChange> change_;
};

// One effect that runs them all. There must be at least one.
Effect Group(const std::vector<Effect>& effects, Location location = Location::current());

// `value`, once the effects have run.
Value After(const std::vector<Effect>& effects, Value value,
            Location location = Location::current());

}  // namespace sluice
