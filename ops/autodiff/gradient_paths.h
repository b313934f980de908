// Which ways a gradient can take through a graph as it was recorded.

#pragma once

#include <unordered_set>
#include <vector>

#include "frontend/node.h"

namespace sluice::autodiff {

// The values that a gradient of `y` can pass to.
std::unordered_set<ValueKey> ReachedFrom(Value y);

// Says of each source, none of which is reached, why not: `y` does not depend on it, or which node
// lies in the way. `what` names `y` in the message.
Diagnostic ExplainNoGradient(Value y, const std::string& what, const std::vector<Value>& sources);

// Those of the sources that `y` depends on through an op that is flat, or gives no floats.
std::vector<Value> BehindFlatOps(Value y, std::vector<Value> sources);

}  // namespace sluice::autodiff
