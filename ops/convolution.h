// Convolution and pooling. Inputs are [batch, spatial..., channels], with one or more spatial axes.
//
//   Value y = Convolution(images, filter, {.strides = {2}, .padding = Padding::kSame});
//   Value z = MaxPool(y, {2, 2}, {.strides = {2}});

#pragma once

#include "frontend/value.h"

namespace sluice {

enum class Padding : uint8_t {
  kValid,  // Only what `low` and `high` give.
  kSame,   // Enough for ceil(size / stride) outputs; an odd element goes at the end.
};

// Each list has an entry for every spatial axis, or one entry for all, or none for the default.
struct WindowOptions {
  Dims strides;
  Dims dilations;
  Padding padding = Padding::kValid;
  Dims low;
  Dims high;
};

// `filter` is [window..., channels / groups, outputs].
Value Convolution(Operand x, Operand filter, const WindowOptions& options = {}, int64_t groups = 1,
                  Location location = Location::current());

// `filter` is [window..., channels, multiplier]; the result has channels * multiplier.
Value DepthwiseConvolution(Operand x, Operand filter, const WindowOptions& options = {},
                           Location location = Location::current());

// The adjoint of `Convolution` with the same `filter`, [window..., outputs / groups, channels], and
// options. `sizes` are the result's spatial sizes. Without them it has size * stride for `kSame`,
// and the least that fits for `kValid`.
Value TransposedConvolution(Operand x, Operand filter, const WindowOptions& options = {},
                            Dims sizes = {}, int64_t groups = 1,
                            Location location = Location::current());

// Padding counts in neither. Strides default to 1 here too.
Value MaxPool(Value x, Dims window, const WindowOptions& options = {},
              Location location = Location::current());
Value AveragePool(Value x, Dims window, const WindowOptions& options = {},
                  Location location = Location::current());

}  // namespace sluice
