// Ops on images, [batch, spatial..., channels], other than convolution and pooling.

#pragma once

#include "frontend/value.h"

namespace sluice {

enum class Interpolation : uint8_t { kNearest, kLinear };

// Where pixel i of a resized axis lies in the original, given the ratio of their sizes.
enum class PixelGrid : uint8_t {
  kCentres,  // (i + 1/2) * ratio - 1/2: the two images cover the same area.
  kCorners,  // The first pixels coincide, and so do the last.
  kOrigin,   // i * ratio, and the "nearest" pixel is the one at or before that.
};

struct ResizeOptions {
  Interpolation interpolation = Interpolation::kLinear;
  PixelGrid grid = PixelGrid::kCentres;
};

// To these spatial sizes, with no antialiasing. Linear interpolation takes floats.
Value Resize(Value x, Dims sizes, ResizeOptions options = {},
             Location location = Location::current());

enum class Sampling : uint8_t { kNearest, kLinear, kCubic };
// What lies beyond an image's edges.
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

struct GridSampleOptions {
  Sampling sampling = Sampling::kLinear;
  Outside outside = Outside::kZeros;
  // Whether -1 and 1 are the centres of the outermost pixels, and not their outer edges.
  bool align_corners = false;
};

// Reads `x` at the positions in `grid`[batch, spatial..., axes], as PyTorch's `grid_sample` does:
// the image spans [-1, 1], and a position has its innermost coordinate first, x before y.
Value GridSample(Value x, Value grid, const GridSampleOptions& options = {},
                 Location location = Location::current());

// Moves each square of `block` by `block` pixels into the channels of one pixel, in the order
// [row, column, channel], and back. Both take two spatial axes.
Value SpaceToDepth(Value x, int64_t block, Location location = Location::current());
Value DepthToSpace(Value x, int64_t block, Location location = Location::current());

struct LocalResponseOptions {
  int64_t radius = 5;
  double bias = 1;
  double alpha = 1;
  double beta = 0.5;
};

// x / (bias + alpha * s)^beta, where s sums the squares of the channels within `radius`.
Value LocalResponseNormalization(Value x, const LocalResponseOptions& options = {},
                                 Location location = Location::current());

}  // namespace sluice
