// Arithmetic on the wide types of core/elements.h, as the primitives define it.

#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/diagnostics/error.h"
#include "core/elements.h"
#include "ops/primitives/combine.h"

namespace sluice::scalar {

// Integers wrap, so their arithmetic is done unsigned.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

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
  return b > a || std::isnan(b) ? b : a;
}

template <typename T>
T Min(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

template <typename T>
auto Combiner(Combine combiner) -> T (*)(T, T) {
  switch (combiner) {
    case Combine::kReplace:
      return [](T, T b) { return b; };
    case Combine::kAdd:
      return Add<T>;
    case Combine::kMul:
      return Mul<T>;
    case Combine::kMax:
      return Max<T>;
    case Combine::kMin:
      return Min<T>;
  }
  Fail("internal", "there is no such combiner");
}

// The scalar that a combiner leaves unchanged.
inline Tensor IdentityOf(Combine combiner, DType dtype) {
  if (combiner == Combine::kMax) return LowestValue(dtype);
  if (combiner == Combine::kMin) return HighestValue(dtype);
  return Tensor(combiner == Combine::kMul ? 1 : 0).Cast(dtype);
}

}  // namespace sluice::scalar
