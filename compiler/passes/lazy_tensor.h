#pragma once

#include <optional>
#include <vector>

#include "core/tensor.h"

namespace sluice::ir {

// A view of a tensor, perhaps times a view of another, that has not been written out. Weights are
// scaled, transposed and packed, and touching fresh memory for each of those steps would take
// longer than the steps themselves.
class LazyTensor {
 public:
  explicit LazyTensor(Tensor tensor);

  Dims dims() const;

  // Each gives nothing if its result has no such form.
  std::optional<LazyTensor> Reshaped(const Dims& dims) const;
  std::optional<LazyTensor> Times(const LazyTensor& other) const;
  LazyTensor Transposed(const Dims& permutation) const;
  LazyTensor Broadcast(const Dims& dims) const;
  // The start of each axis, of one that has just been made from a tensor.
  LazyTensor Corner(const Dims& dims) const;

  Tensor Evaluate() const;
  // The elements of one index along each of the leading axes, which `number` counts through.
  void ReadBlock(size_t leading_axes, int64_t number, std::byte* target) const;

 private:
  struct Loop {
    int64_t extent;
    int64_t stride = 0;
    int64_t scale_stride = 0;
  };
  // A reshape may join axes that no one stride runs through, so each axis is a nest of loops.
  using Axis = std::vector<Loop>;

  static Axis Joined(std::span<const Axis> axes);
  // Leaves `target` past what it wrote.
  void Read(std::span<const Loop> loops, int64_t offset, int64_t scale_offset,
            std::byte*& target) const;

  Tensor source_;
  std::optional<Tensor> scale_;  // Only for f32.
  std::vector<Axis> axes_;
};

}  // namespace sluice::ir
