// Walking tensors by strides, for the reference evaluations.

#pragma once

#include <cstdint>
#include <string>

#include "core/tensor.h"

namespace sluice {

// Element `offset + Σ index[axis] * strides[axis]` of a tensor, for each index of some shape.
struct StridedView {
  Dims strides;
  int64_t offset = 0;
};

// Calls `body(a_position, b_position)` for each index of `dims`, in row-major order.
template <typename Body>
void ForEachPosition(const Dims& dims, const StridedView& a, const StridedView& b,
                     const Body& body) {
  Dims index(dims.size(), 0);
  int64_t a_position = a.offset;
  int64_t b_position = b.offset;
  for (int64_t remaining = ElementCount(dims); remaining > 0; --remaining) {
    body(a_position, b_position);
    for (size_t axis = dims.size(); axis-- > 0;) {
      a_position += a.strides[axis];
      b_position += b.strides[axis];
      if (++index[axis] < dims[axis]) break;
      a_position -= a.strides[axis] * dims[axis];
      b_position -= b.strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

// The view that repeats a tensor of shape `from` to fill `to`.
StridedView BroadcastView(const Dims& from, const Dims& to);

// A view of `source`, copied out as a tensor of shape `dims`.
Tensor ReadView(const Tensor& source, const StridedView& view, const Dims& dims);

// Copies all of `source` into a view of `target`.
void WriteView(Tensor& target, const StridedView& view, const Tensor& source);

// A row-major position, for a message: " (at [1, 2] of the indices)". Nothing for a scalar.
std::string Whereabouts(int64_t position, const Dims& dims, const char* operand);

}  // namespace sluice
