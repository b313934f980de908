// An integer q stands for (q - zero point) * scale. Products of integers are exact, in i32.

#pragma once

#include "importers/onnx/ops/invocation.h"

namespace sluice::onnx {

// A scale or a zero point, which is for all of `x`, for each position along `axis`, or has the rank
// of `x`. It is made ready to broadcast.
Value Spread(Value parameter, Value x, int64_t axis);

// As i32. The zero point may be empty.
Value Centred(Value codes, Value zero_point, int64_t axis);

// Rounds, and saturates to the zero point's type.
Value Quantized(Value scaled, Value zero_point);

}  // namespace sluice::onnx
