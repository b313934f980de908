// Arithmetic on the wide types of core/elements.h, as the primitives define it.

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "core/elements.h"
#include "core/error.h"

namespace sluice::scalar {

// Integers wrap, so their arithmetic is done unsigned.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
bool IsNan(T x) {
  return std::isnan(x);
}

template <typename T>
T Add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T Neg(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <typename T>
T Mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <typename T>
T Max(T a, T b) {
  return b > a || IsNan(b) ? b : a;
}

template <typename T>
T Min(T a, T b) {
  return b < a || IsNan(b) ? b : a;
}

template <typename T>
auto Combiner(const std::string& name) -> T (*)(T, T) {
  if (name == "add") return Add<T>;
  if (name == "mul") return Mul<T>;
  if (name == "max") return Max<T>;
  if (name == "min") return Min<T>;
  if (name == "replace") return [](T, T b) { return b; };
  Fail("internal", "there is no combiner `%s`", name);
}

// The scalar that a combiner leaves unchanged.
inline Tensor IdentityOf(const std::string& combiner, DType dtype) {
  if (combiner == "max") return LowestValue(dtype);
  if (combiner == "min") return HighestValue(dtype);
  return Tensor(combiner == "mul" ? 1 : 0).Cast(dtype);
}

}  // namespace sluice::scalar
