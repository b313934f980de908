#pragma once

#include <string>
#include <vector>

#include "frontend/graph.h"
#include "ops/data/dataset.h"

namespace sluice {

// A position in a dataset, which each session keeps for itself.
//
//   Iterator iterator(dataset);
//   Value loss = Model(iterator.Next());
//   absl::StatusOr<Fetched> out;
//   do out = session.Run({}, {loss}); while (out.ok());
//   if (!IsEndOfData(out.status())) ...
//
// It initialises itself on first use, unless its dataset needs feeds that are not bound to it.
class Iterator {
 public:
  Iterator() = default;
  explicit Iterator(const Dataset& dataset, Location location = Location::current());

  // Every iterator of a graph, built or loaded, in order of definition.
  static std::vector<Iterator> AllIn(const Graph& graph);

  // A node that takes one element in each run that needs it. Feeding its outputs cuts it out.
  Features Next(Location location = Location::current()) const;

  // Starts from the beginning, with the feeds of the run. Empty if a loaded iterator has none.
  const Effect& initializer() const { return initializer_; }
  // Another initialiser, for a dataset whose elements fit.
  Effect InitializerFor(const Dataset& dataset, Location location = Location::current()) const;

  std::string name() const { return handle_.name(); }
  // The iterator's node.
  const Value& handle() const { return handle_; }

 private:
  Value handle_;
  Effect initializer_;
};

}  // namespace sluice
