// The one resizer. Formats differ in where they place pixels and in how they weigh them, and each
// says so with a table of taps.

#pragma once

#include <functional>
#include <vector>

#include "core/sizes/names.h"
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

// Throws for a table of taps that would take too much memory.
void CheckTapCount(Size size, int64_t taps);

// For expansions. The i64 `pixels` and the float `weights` are [size, taps], with a row for each
// pixel along the result's axis. They follow from nothing but that size and the old one.
Value Resample(Value x, int axis, Value pixels, Value weights, Blend blend = Blend::kSum);
// The same with a table that the host makes, which pins the size.
Value Resample(Value x, int axis, int64_t size, const std::function<Footprint(int64_t)>& taps_of);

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
