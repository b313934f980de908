#include "core/elements.h"

#include <cmath>
#include <limits>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

template <typename Body>
void InElementType(DType dtype, const Body& body) {
  if (dtype == kC64) Fail("type-mismatch", "complex numbers cannot be used here");
  if (dtype == kString) Fail("unsupported-dtype", "strings cannot be used here");
  const auto among = [&]<typename... T>(T...) {
    return ((DTypeOf<T>() == dtype && (body(T{}), true)) || ...);
  };
  if (!std::apply(among, RealElements())) Fail("internal", "a tensor has no element type");
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (IsHalf(DTypeOf<From>())) {
    return Convert<To>(static_cast<float>(value));
  } else if constexpr (IsHalf(DTypeOf<To>())) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

template <typename Wide>
void ReadElements(const Tensor& tensor, int64_t first, std::span<Wide> elements) {
  InElementType(tensor.dtype(), [&]<typename T>(T) {
    const T* source = tensor.data<T>().data() + first;
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = Convert<Wide>(source[i]);
  });
}

template <typename Wide>
void WriteElements(Tensor& tensor, int64_t first, std::span<const Wide> elements) {
  InElementType(tensor.dtype(), [&]<typename T>(T) {
    T* target = tensor.mutable_data<T>().data() + first;
    for (size_t i = 0; i < elements.size(); ++i) target[i] = Convert<T>(elements[i]);
  });
}

template void ReadElements(const Tensor&, int64_t, std::span<double>);
template void ReadElements(const Tensor&, int64_t, std::span<int64_t>);
template void ReadElements(const Tensor&, int64_t, std::span<uint64_t>);
template void WriteElements(Tensor&, int64_t, std::span<const double>);
template void WriteElements(Tensor&, int64_t, std::span<const int64_t>);
template void WriteElements(Tensor&, int64_t, std::span<const uint64_t>);

Tensor LowestValue(DType dtype) {
  return dtype == kBool ? Tensor(false) : Tensor(-kInfinity).Cast(dtype);
}

Tensor HighestValue(DType dtype) { return Tensor(kInfinity).Cast(dtype); }

}  // namespace sluice
