#pragma once

#include "frontend/graph.h"

namespace sluice::fuzz {

// Does what a run does before MLIR: makes up feeds, checks the request and specialises it. What is
// small is evaluated too, which shows up primitives that do not fit their operands. It throws the
// first error, after trying all the graph's outputs together and then a few on their own.
void Exercise(const Graph& graph);

}  // namespace sluice::fuzz
