// The state of a session at one moment, whatever other threads run. These functions throw `Error`.

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ops/data/iterator.h"
#include "runtime/session.h"

namespace sluice {

// Variables must be in order of definition, as that is the order of their locks.
struct Snapshot {
  // A loaded variable may have no value.
  std::vector<std::pair<Variable, std::optional<Tensor>>> variables;
  std::vector<std::pair<Iterator, Tensor>> positions;
};

// It initialises the variables that need it.
Snapshot TakeSnapshot(const Session& session, const std::vector<Variable>& variables,
                      const std::vector<Iterator>& iterators);

// All or nothing. The values must have the types of their variables.
void ApplySnapshot(const Session& session, const Snapshot& snapshot);

}  // namespace sluice
