// State that lasts from run to run.
//
//   Variable count = graph.Variable("count", 0);
//   Effect increment = AssignAdd(count, 1);
//   session.Run({}, {}, {increment});
//
// A read sees the value at the start of the run, unless it is built under `ControlDependencies` on
// a write. Two writes to one variable in a run must be ordered in that way too. A run that fails
// changes no variable.

#pragma once

#include <functional>
#include <string>

#include "frontend/value.h"

namespace sluice {

class Graph;

// Builds a variable's first value. A scalar fills it.
using Initializer = std::function<Operand(Graph& graph, DType dtype, const Dims& dims)>;

struct VariableOptions {
  bool trainable = true;  // Only floats can be.
};

// A cheap handle, as `Value` is.
class Variable {
 public:
  Variable() = default;

  std::string name() const { return at_start().name(); }
  const TensorType& type() const { return at_start().type(); }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  bool trainable() const;

  // Its value here: after the writes that the current control dependencies, or earlier iterations
  // of the current loop, make. Using a variable as a value does this.
  Value Read(Location location = Location::current()) const;
  operator Value() const { return Read({}); }
  // Its value when a run starts, which is what fetching it gives.
  Value at_start() const { return at_start_; }

  bool operator==(const Variable& other) const { return node() == other.node(); }

  SLUICE_INTERNAL:
  explicit Variable(const Node* node) : at_start_(node, 0) {}
  const Node* node() const { return at_start_.node(); }

 private:
  Value at_start_;
};

std::ostream& operator<<(std::ostream& stream, const Variable& variable);

}  // namespace sluice
