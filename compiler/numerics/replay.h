#pragma once

#include <functional>
#include <vector>

#include "compiler/specialize/specialization.h"

namespace sluice::numerics {

using PieceRun = decltype(EagerHost::run);

// A run whose results were not all finite.
struct Replay {
  const Specialization& graph;
  std::vector<Value> fetches;  // The user's, for their names.
  std::function<Tensor(const Node& placeholder)> input;
  // Compiles and runs a primitive that is too slow to evaluate. It may be empty.
  PieceRun run;
};

// Computes the run again, one primitive at a time and without its effects, to find the first NaN or
// infinity that got to a result. `result` is the position of one that had any.
Diagnostic ExplainNonFinite(const Replay& replay, size_t result);

}  // namespace sluice::numerics
