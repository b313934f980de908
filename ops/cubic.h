#pragma once

#include "ops/math.h"

namespace sluice {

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

}  // namespace sluice
