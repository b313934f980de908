#pragma once

#include <vector>

#include "compiler/aot/batch_sizes.h"

namespace sluice::aot {

// How the rows of a batch lie in a tensor: it is `groups` runs of one row after another.
struct RowLayout {
  int axis = -1;
  int64_t groups = 1;
  int64_t row_elements = 0;  // Zero if the tensor is the same for every batch.
};

// Follows the rows through the live primitives, and throws unless each keeps them apart; an op
// without a rule here is taken to mix them. Gives the layouts of the feeds, then of the fetches.
std::vector<RowLayout> AnalyzeRows(const BatchSizes& sizes);

}  // namespace sluice::aot
