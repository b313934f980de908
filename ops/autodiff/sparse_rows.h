// The gradient of an embedding is zero but for the rows that were looked up. An expansion can ask
// for those rows, and if nothing uses the gradient itself, it is never built.

#pragma once

#include <optional>

#include "frontend/value.h"

namespace sluice::autodiff {

// Rows along the first axis of a tensor, each flattened.
struct SparseRows {
  Value indices;  // i64[n], all different, except that -1 marks an entry to skip.
  Value values;   // [n, width], with zeros in those entries.

  // The same rows of a tensor of the same shape.
  Value Pick(Value table) const;
  // `table`, with those rows replaced. The compiler does this in place when it can.
  Value Put(Value table, Value rows) const;
};

// Nothing, unless `gradient` is a sum of scatters into zeros, perhaps scaled, and far from dense.
std::optional<SparseRows> AsRows(Value gradient);

}  // namespace sluice::autodiff
