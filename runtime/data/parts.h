// Elements on their way through a pipeline or a queue. Rows stay where they are until they are
// stacked, so each is copied once.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/tensor.h"

namespace sluice::data {

// A tensor, or one of its rows.
class Part {
 public:
  Part() = default;
  static Part Whole(Tensor tensor);
  // The tensor is no scalar. It need not have rows, if the result is only used for `Row`.
  static Part FirstRow(Tensor tensor);
  // Another row of the same tensor.
  Part Row(int64_t index) const { return {source_, index}; }

  DType dtype() const { return source_->tensor.dtype(); }
  const Dims& dims() const { return source_->dims; }
  TensorType type() const { return {dtype(), dims()}; }
  std::span<const std::byte> bytes() const {
    return {source_->start + (index_ * source_->row_bytes), source_->row_bytes};
  }
  bool is_row() const { return source_->tensor.rank() != std::ssize(dims()); }
  Tensor ToTensor() const;

 private:
  struct Source {
    Tensor tensor;
    Dims dims;  // Of a part.
    const std::byte* start;
    size_t row_bytes;
  };

  Part(std::shared_ptr<const Source> source, int64_t index)
      : source_(std::move(source)), index_(index) {}

  std::shared_ptr<const Source> source_;
  int64_t index_ = 0;
};

// One element.
using Parts = absl::InlinedVector<Part, 2>;

Parts ToParts(std::vector<Tensor> tensors);
std::vector<Tensor> ToTensors(const Parts& parts);

// Each part of at least one element, along a new first axis. Throws if they differ in type or
// shape.
std::vector<Tensor> Stack(std::span<const Parts> elements);

// The same, but each axis of a part is as long as it is in any element, and shorter ones end in
// that part's `fills`. One fill may stand for all.
std::vector<Tensor> StackPadded(std::span<const Parts> elements, std::span<const double> fills);

}  // namespace sluice::data
