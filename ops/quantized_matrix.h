// A matrix of weights as codes of a few bits, with a scale and a zero point for each block.

#pragma once

#include <optional>

#include "frontend/op_def.h"

namespace sluice {

// In the layout of `primitive::Dequantize`, but that the zero points are u8.
struct QuantizedMatrix {
  Tensor codes;
  Tensor scales;
  Tensor zero_points;
};

// Rounds each block of each row of an f32 matrix, whose length it divides, to its own range. Zero
// stays exact. Nothing if an element is not finite.
std::optional<QuantizedMatrix> QuantizeRows(const Tensor& matrix, int64_t bits, int64_t block);

// From those three to the matrix, or its transpose. Its attributes are `bits`, `transposed` and
// `dtype`.
const OpDef& QuantizedMatrixOp();
inline constexpr Attr<int64_t> kBitsAttr("bits");
inline constexpr Attr<bool> kTransposedAttr("transposed");

}  // namespace sluice
