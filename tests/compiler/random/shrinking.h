// Makes a random graph that fails smaller while it still does.

#pragma once

#include <functional>
#include <string>

#include "tests/compiler/random/random_graph.h"

namespace sluice::testing {

// Both are empty if the results are correct.
std::string FaultIn(const RandomGraph& random, const absl::StatusOr<Fetched>& results);
std::string FaultOn(const RandomGraph& random, const SessionOptions& options);

// A line for each node that the fetches need.
std::string ListNeededNodes(const RandomGraph& random);

// The fault, and the nodes that are left. It fetches the earliest step that fails, and feeds all
// the others that it can with their expected values.
std::string ShrunkFault(RandomGraph random,
                        const std::function<std::string(const RandomGraph&)>& fault_of);

}  // namespace sluice::testing
