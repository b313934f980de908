#pragma once

#include <memory>
#include <ranges>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/tensor.h"
#include "runtime/session/run_options.h"

namespace sluice {

class SessionState;
struct Plan;

// The caller's memory: a tensor, or any contiguous range of elements, such as a vector or a span.
template <typename Void>
struct Buffer {
  using TensorRef = std::conditional_t<std::is_const_v<Void>, const Tensor&, Tensor&>;

  template <std::ranges::contiguous_range Range>
  Buffer(Range&& range)
      : data(std::ranges::data(range)),
        dtype(DTypeOf<std::ranges::range_value_t<Range>>()),
        size(std::ranges::ssize(range)) {}
  Buffer(Void* data, DType dtype, int64_t size) : data(data), dtype(dtype), size(size) {}
  Buffer(TensorRef tensor) : dtype(tensor.dtype()), size(tensor.size()) {
    if constexpr (std::is_const_v<Void>) {
      data = tensor.bytes().data();
    } else {
      data = tensor.mutable_bytes().data();
    }
  }

  Void* data = nullptr;
  DType dtype;
  int64_t size;  // In elements.
};
using InputBuffer = Buffer<const void>;
using OutputBuffer = Buffer<void>;

// A run that `Session::Prepare` has checked and compiled for fixed shapes.
//
//   absl::StatusOr<Callable> classify = session.Prepare({{x, Dims{1, 784}}}, {logits});
//   std::array<float, 10> scores;
//   absl::Status status = classify->Run({pixels}, {scores});
//
// It may outlive its session, and be run from several threads at once.
class Callable {
 public:
  // Takes a buffer for each feed and each fetch, in order. An output may not overlap any other
  // buffer, and holds nothing of use after a failure. A compiled run that succeeds allocates
  // nothing, unless more runs are in flight in the session than ever before, it prints, it has a
  // deadline, it uses an iterator or a queue, or it differentiates a loop that runs longer than
  // ever before.
  absl::Status Run(absl::Span<const InputBuffer> inputs, absl::Span<const OutputBuffer> outputs,
                   const RunOptions& options = {}) const;

  std::vector<TensorType> input_types() const;
  std::vector<TensorType> output_types() const;

 private:
  friend class Session;
  Callable(std::shared_ptr<SessionState> session, std::shared_ptr<const Plan> plan)
      : session_(std::move(session)), plan_(std::move(plan)) {}

  std::shared_ptr<SessionState> session_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace sluice
