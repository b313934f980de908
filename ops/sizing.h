// Shapes that come from other values. One program still serves all sizes.
//
//   Value back = Reshape(rows, {SizeAlong(x, 0), SizeAlong(x, 1), 64});
//   Value tokens = BroadcastTo(start, {SizeAlong(x, 0), 1, 64});

#pragma once

#include <vector>

#include "frontend/graph.h"

namespace sluice {

// The size of one axis in this run, as an i64 scalar.
Value SizeAlong(Value x, int64_t axis, Location location = Location::current());

namespace internal {
Value ReshapeToValues(Value x, const std::vector<Operand>& sizes, Location location);
Value BroadcastToValues(Value x, const std::vector<Operand>& sizes, Location location);
}  // namespace internal

// Each size is a number or an integer scalar. They are templates so that a list of numbers alone
// goes to the forms in array.h.
template <typename = void>
Value Reshape(Value x, const std::vector<Operand>& sizes, Location location = Location::current()) {
  return internal::ReshapeToValues(x, sizes, location);
}
template <typename = void>
Value BroadcastTo(Value x, const std::vector<Operand>& sizes,
                  Location location = Location::current()) {
  return internal::BroadcastToValues(x, sizes, location);
}

// The integers from `start` towards `stop`, which is left out. Both are integer scalars.
Value Range(const Graph& graph, const Operand& start, const Operand& stop, int64_t step = 1,
            Location location = Location::current());
// From 0.
Value Range(Value count, Location location = Location::current());

}  // namespace sluice
