#pragma once

#include <vector>

#include "sluice/sluice.h"

namespace sluice {

// Compiles a run for these feeds, and then holds the same session against the reference evaluator
// on feeds of other sizes. Both must give the same results, or the same error.
void ExpectRightAtOtherSizes(Graph graph, const std::vector<Feed>& feeds,
                             const std::vector<Endpoint>& fetches);

}  // namespace sluice
