// The rows that a loop stacks, when only running it can tell how many there are. They are gathered
// in chunks. A chunk has a fixed capacity, so the loop that fills it can be compiled.

#pragma once

#include "frontend/value.h"

namespace sluice::onnx {

// The counts and positions are i64 scalars.
Value EmptyChunk(DType dtype, Value capacity);
// Rows must be set in order.
Value WithRow(Value chunk, Value position, Value row);
// `rows` and then the first `count` of the chunk. If `rows` has none, its other sizes do not
// matter.
Value WithChunk(Value rows, Value chunk, Value count);

}  // namespace sluice::onnx
