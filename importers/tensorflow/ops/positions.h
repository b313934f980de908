// Positions that may be known only during a run, as in `x[i]` within a loop.

#pragma once

#include <optional>

#include "core/sizes/names.h"
#include "frontend/op_def.h"

namespace sluice::tensorflow {

// One element of an integer vector, as a scalar. Where the vector was packed from parts, it depends
// on no other part.
Value ElementOf(Value vector, int64_t index);

// Nothing if it depends on an iteration, a variable or a large feed.
std::optional<Size> IntegerIfKnown(const Expansion& op, Value scalar);

}  // namespace sluice::tensorflow
