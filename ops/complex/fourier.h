// Fourier transforms, of any length, and the parts of their c64 results. Arithmetic, `Sum`
// and the ops that move elements take c64 too, and gradients pass through it between real values.

#pragma once

#include "frontend/value.h"

namespace sluice {

// Of f32 or c64. The inverse divides by the length.
Value Fft(Value x, int64_t axis = -1, Location location = Location::current());
Value InverseFft(Value x, int64_t axis = -1, Location location = Location::current());

// The first length / 2 + 1 bins of f32 samples, and back.
Value RealFft(Value x, int64_t axis = -1, Location location = Location::current());
Value InverseRealFft(Value x, int64_t length, int64_t axis = -1,
                     Location location = Location::current());

// Between c64 and f32.
Value MakeComplex(Operand real, Operand imaginary, Location location = Location::current());
Value RealPart(Value x, Location location = Location::current());
Value ImaginaryPart(Value x, Location location = Location::current());
Value ComplexAbs(Value x, Location location = Location::current());

}  // namespace sluice
