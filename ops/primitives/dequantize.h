#pragma once

#include "frontend/value.h"

namespace sluice::primitive {

struct CodeFormat {
  int64_t bits = 8;  // 2, 4 or 8. A byte has its first code in its lowest bits.
  // Whether a matmul by the result may round its other operand to 8 bits, in blocks.
  bool rounds_activations = false;
};

// (code - zero point) * scale, as [n, blocks * codes in a block]. `codes` is u8[n, blocks, bytes],
// or i8 if they have 8 bits. The others are floats of [n, blocks].
Value Dequantize(Value codes, Value scales, Value zero_points, const CodeFormat& format);

}  // namespace sluice::primitive
