// The discrete Fourier transform, as matrix products.

#pragma once

#include <optional>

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

// Along an axis of real or complex numbers. It keeps the first `bins`, or all of them.
Value Transformed(Value x, int axis, bool inverse, std::optional<int64_t> bins = std::nullopt);

inline int64_t HalfSpectrum(int64_t length) { return length == 0 ? 0 : (length / 2) + 1; }
// The `length` real samples whose first `HalfSpectrum` bins are the last axis of `x`.
Value RealsFromHalfSpectrum(Value x, int64_t length);

}  // namespace sluice
