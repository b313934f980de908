// The one resizer. Formats differ in where they place pixels and in how they weigh them, and each
// says so with a table of taps.

#pragma once

#include <functional>
#include <vector>

#include "frontend/value.h"

namespace sluice {

struct WeightedPixel {
  int64_t pixel;  // The nearest one that exists stands in for it.
  double weight;
};
// The taps of one new pixel.
using Footprint = std::vector<WeightedPixel>;

// With weights that sum to one, or none if theirs is zero.
Footprint Normalized(Footprint taps);

enum class Blend : uint8_t {
  kSum,
  kLerp,  // From the first of two taps towards the second, which keeps a flat image exact.
};

// For expansions. `taps_of` gives what makes each of the `size` pixels along the result's axis.
Value Resample(Value x, int axis, int64_t size, const std::function<Footprint(int64_t)>& taps_of,
               Blend blend = Blend::kSum);

// Keys' cubic convolution kernel with the parameter `a`, at a distance in [0, 1] and in [1, 2].
// `T` is a number or a value.
template <typename T>
T NearCubicWeight(const T& distance, double a) {
  return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
}
template <typename T>
T FarCubicWeight(const T& distance, double a) {
  return a * (distance - 1) * (distance - 2) * (distance - 2);
}
inline double CubicWeight(double distance, double a) {
  if (distance >= 2) return 0;
  return distance <= 1 ? NearCubicWeight(distance, a) : FarCubicWeight(distance, a);
}

}  // namespace sluice
