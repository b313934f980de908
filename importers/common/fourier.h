// The discrete Fourier transform, as matrix products.

#pragma once

#include "frontend/op_def.h"

namespace sluice {

struct Turn {
  double cos;
  double sin;
};

// Of the angle 2 pi k / n, with exact zeros at the quarters.
Turn TurnOf(int64_t k, int64_t n);

// Throws for a table of constants that would take too much memory.
void CheckTableSize(const Dims& sizes);

// The first `bins` of the transform of `x`[batch, n, parts], as [batch, bins, 2], and without the
// inverse's division by n. A sample has a real part, and perhaps an imaginary one.
Value FourierTransform(Value x, int64_t bins, bool inverse);

}  // namespace sluice
