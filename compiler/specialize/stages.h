// A run whose sizes come from selectors goes in stages, each a program that ends at one. A stage is
// the whole request, expanded with a symbol for each earlier count. It is handed the values that
// were still wanted then, and computes again whatever else it needs, such as a gradient's share of
// the forward pass. Only the last stage writes variables.

#pragma once

#include "compiler/check/request.h"

namespace sluice {

// Counts of 0 and 1 get programs of their own, so each further selector triples the programs.
inline constexpr int kMaxSelectors = 3;

// Makes it the request for the stage after a selector has counted so many.
void AdvanceStage(Request& request, int64_t count);

}  // namespace sluice
