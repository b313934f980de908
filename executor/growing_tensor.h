#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "executor/program.h"
#include "executor/result_pool.h"

namespace sluice {

// The first rows of a buffer that has room for more along one axis. Tensors of different lengths
// share the buffer, and none of them changes, as each row is written once.
class GrowingTensor final : public TensorSource {
  struct Buffer {
    Tensor memory;
    std::byte* address;
    std::atomic<int64_t> rows;  // That a tensor has claimed.
  };

 public:
  // A tensor of that type that starts with the rows of `start`. The caller writes the others. If
  // `start` is the longest in its buffer, and there is room, nothing is copied.
  static Tensor Extend(const Tensor& start, const BufferType& type, int axis, ResultPool& pool);

  // Null for any other tensor, and for one that has been reshaped.
  static const GrowingTensor* Of(const Tensor& tensor);

  GrowingTensor(std::shared_ptr<Buffer> buffer, Dims dims, int axis)
      : buffer_(std::move(buffer)), dims_(std::move(dims)), axis_(axis) {}

  std::byte* address() const { return buffer_->address; }
  // Of the buffer, which is dense.
  const Dims& capacity() const { return buffer_->memory.dims(); }

  const std::byte* OnHost() const override;

 private:
  std::shared_ptr<Buffer> buffer_;
  Dims dims_;
  int axis_;
  mutable std::mutex mutex_;
  mutable Tensor dense_;
};

}  // namespace sluice
