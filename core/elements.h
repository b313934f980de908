// Access to the elements of a tensor of any type through three wide ones: double, int64_t and
// uint64_t. Host code written once over these serves all the real element types.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/tensor.h"

namespace sluice {

// Calls `body.operator()<Wide>()` with the wide type that holds every value of `dtype`.
template <typename Body>
auto InWideType(DType dtype, const Body& body) {
  if (IsFloat(dtype)) return body.template operator()<double>();
  if (IsSignedInteger(dtype)) return body.template operator()<int64_t>();
  return body.template operator()<uint64_t>();
}

// These conversions define `Cast`. Integers wrap. A float becomes an integer by truncation,
// saturating at the ends, with zero for NaN. Anything but zero is true. Halves are reached via f32.
template <typename Wide>
void ReadElements(const Tensor& tensor, int64_t first, std::span<Wide> elements);
template <typename Wide>
void WriteElements(Tensor& tensor, int64_t first, std::span<const Wide> elements);

template <typename Wide>
std::vector<Wide> Elements(const Tensor& tensor) {
  std::vector<Wide> elements(tensor.size());
  ReadElements<Wide>(tensor, 0, elements);
  return elements;
}

template <typename Wide>
Tensor FromElements(DType dtype, Dims dims, const std::vector<Wide>& elements) {
  Tensor tensor = Tensor::Uninitialized(dtype, {std::ssize(elements)});
  WriteElements<Wide>(tensor, 0, elements);
  return tensor.Reshaped(std::move(dims));
}

// Scalars that compare below and above every other number of their type; infinite for floats.
Tensor LowestValue(DType dtype);
Tensor HighestValue(DType dtype);

}  // namespace sluice
