// For expansions. Reading an image between its pixels, at positions that are data.

#pragma once

#include <vector>

#include "frontend/value.h"

namespace sluice {

// One neighbour along one axis of each position.
struct Tap {
  Value index;  // Whole numbers, as floats.
  Value weight;
};
using Taps = std::vector<Tap>;

Taps NearestTaps(Value position);
Taps LinearTaps(Value position);
Taps CubicTaps(Value position);

// `image` is [batch, spatial..., channels], and `axes` has taps for each spatial axis, all of them
// [batch, positions]. Gives a weighted pixel, [batch, positions, channels], for each combination of
// taps. One outside the image is zero.
std::vector<Value> WeightedPixels(Value image, const std::vector<Taps>& axes);

// Their sum.
Value Interpolate(Value image, const std::vector<Taps>& axes);

}  // namespace sluice
