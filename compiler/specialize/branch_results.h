#pragma once

#include <vector>

#include "frontend/node_store.h"

namespace sluice {

// Makes a `branch` of regions whose results may be lists or absent, and gives its results. Throws
// unless the regions can be made to agree in type.
std::vector<Value> JoinBranches(Value selector, const std::vector<Region*>& regions);

}  // namespace sluice
