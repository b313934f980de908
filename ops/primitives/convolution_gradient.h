// The two adjoints of `Convolution`.

#pragma once

#include "ops/primitives/primitives.h"

namespace sluice::primitive {

// Given the gradient of the result, and the sizes of the operand that is not given.
Value ConvolutionInputGradient(Value gradient, Value filter, const Sizes& input_sizes,
                               const ConvolutionGeometry& geometry);
Value ConvolutionFilterGradient(Value input, Value gradient, const Dims& filter_sizes,
                                const ConvolutionGeometry& geometry);

}  // namespace sluice::primitive
