#pragma once

#include <map>

#include "frontend/graph.h"

namespace sluice {

// A copy of `graph`, in which these variables start with these values, of their own types.
Graph WithFirstValues(const Graph& graph, const std::map<const Node*, Tensor>& values);

}  // namespace sluice
