// The two adjoints of `Convolution`, each in the form that the kernels run fastest.

#pragma once

#include "ops/primitives/primitives.h"

namespace sluice::primitive {

// Given the gradient of the result, and the sizes of the operand that is not given.
Value InputGradient(Value gradient, Value filter, const Dims& input_sizes,
                    const ConvolutionGeometry& geometry);
Value FilterGradient(Value gradient, Value input, const Dims& filter_sizes,
                     const ConvolutionGeometry& geometry);

}  // namespace sluice::primitive
