#include "executor/growing_tensor.h"

#include <cstring>

namespace sluice {
namespace {

// Copies a tensor between two buffers, which have room for so many rows along the axis.
void CopyRows(const BufferType& type, int axis, const std::byte* from, int64_t from_rows,
              std::byte* to, int64_t to_rows) {
  const int64_t groups = ElementCount(Dims(type.dims.begin(), type.dims.begin() + axis));
  const int64_t group_bytes = type.bytes() / groups;
  const int64_t row_bytes = group_bytes / type.dims[axis];
  for (int64_t group = 0; group < groups; ++group) {
    std::memcpy(to + (group * to_rows * row_bytes), from + (group * from_rows * row_bytes),
                group_bytes);
  }
}

}  // namespace

const GrowingTensor* GrowingTensor::Of(const Tensor& tensor) {
  const auto* source = tensor.source<GrowingTensor>();
  return source != nullptr && source->dims_ == tensor.dims() ? source : nullptr;
}

Tensor GrowingTensor::Extend(const Tensor& start, const BufferType& type, int axis,
                             ResultPool& pool) {
  const int64_t rows = type.dims[axis];
  Dims capacity = type.dims;
  capacity[axis] = Extension::CapacityFor(rows);
  const auto* earlier = Of(start);
  if (earlier != nullptr && earlier->axis_ != axis) earlier = nullptr;

  std::shared_ptr<Buffer> buffer;
  if (int64_t claimed = start.dims()[axis];
      earlier != nullptr && earlier->capacity() == capacity &&
      earlier->buffer_->rows.compare_exchange_strong(claimed, rows)) {
    buffer = earlier->buffer_;
  } else {
    Tensor memory = pool.NewTensor({type.dtype, capacity});
    std::byte* address = memory.mutable_bytes().data();
    CopyRows({type.dtype, start.dims()}, axis,
             earlier != nullptr ? earlier->address() : start.bytes().data(),
             (earlier != nullptr ? earlier->capacity() : start.dims())[axis], address,
             capacity[axis]);
    buffer = std::make_shared<Buffer>(std::move(memory), address, rows);
  }
  return Tensor::From(std::make_shared<GrowingTensor>(std::move(buffer), type.dims, axis),
                      type.dtype, type.dims);
}

const std::byte* GrowingTensor::OnHost() const {
  const std::scoped_lock lock(mutex_);
  if (dense_.size() == 0) {
    const DType dtype = buffer_->memory.dtype();
    dense_ = Tensor::Uninitialized(dtype, dims_);
    CopyRows({dtype, dims_}, axis_, address(), capacity()[axis_], dense_.mutable_bytes().data(),
             dims_[axis_]);
  }
  return dense_.bytes().data();
}

}  // namespace sluice
