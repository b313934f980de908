#pragma once

#include "frontend/op_def.h"

namespace sluice::tensorflow {

// For each of `values`[rows, m], how many in its row of `sorted`[rows, n] are below it, as i64.
Value CountBelow(Value sorted, Value values, bool or_equal);

}  // namespace sluice::tensorflow
