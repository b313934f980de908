#pragma once

#include "frontend/node.h"

namespace sluice::saved {

// Throws unless a node has the inputs, outputs and regions that the walks over a graph take for
// granted. Recording guarantees these; a file does not.
void CheckStructure(const Node& node);

}  // namespace sluice::saved
