// The state of a session at one moment, whatever other threads run. These functions throw `Error`.

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ops/data/iterator.h"
#include "ops/data/queue.h"
#include "runtime/data/saved_state.h"
#include "runtime/session/session.h"

namespace sluice {

// Variables must be in order of definition, as that is the order of their locks.
struct Snapshot {
  // A loaded variable may have no value.
  std::vector<std::pair<Variable, std::optional<Tensor>>> variables;
  std::vector<std::pair<Iterator, data::SavedIterator>> iterators;
  std::vector<std::pair<Queue, data::SavedQueue>> queues;
};

// It initialises the variables that need it.
Snapshot TakeSnapshot(const Session& session, const std::vector<Variable>& variables,
                      const std::vector<Iterator>& iterators,
                      const std::vector<Queue>& queues = {});

// All or nothing. Values must have the types of their variables, and elements those of their
// queues.
void ApplySnapshot(const Session& session, const Snapshot& snapshot);

}  // namespace sluice
