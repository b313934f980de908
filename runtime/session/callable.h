#pragma once

#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor.h"
#include "runtime/session/run_options.h"

namespace sluice {

class SessionState;
class OpenPlans;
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
  // For an input whose sizes are open.
  template <std::ranges::contiguous_range Range>
  Buffer(Range&& range, absl::Span<const int64_t> sizes) : Buffer(range) {
    dims = sizes;
  }
  Buffer(Void* data, DType dtype, int64_t size) : data(data), dtype(dtype), size(size) {}
  Buffer(TensorRef tensor) : dtype(tensor.dtype()), size(tensor.size()), dims(tensor.dims()) {
    if constexpr (std::is_const_v<Void>) {
      data = tensor.bytes().data();
    } else {
      data = tensor.mutable_bytes().data();
    }
  }

  Void* data = nullptr;
  DType dtype;
  int64_t size;  // In elements.
  std::optional<absl::Span<const int64_t>> dims;
};
using InputBuffer = Buffer<const void>;
using OutputBuffer = Buffer<void>;

// A run that `Session::Prepare` has checked and compiled. Sizes that it was not given
// stay open, and each run takes them from its inputs.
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
  // ever before. With open sizes, neither may they need a new program or more memory.
  absl::Status Run(absl::Span<const InputBuffer> inputs, absl::Span<const OutputBuffer> outputs,
                   const RunOptions& options = {}) const;

  std::vector<TensorType> input_types() const;
  std::vector<TensorType> output_types() const;
  // For the sizes of these inputs, whose elements are not read.
  absl::StatusOr<std::vector<TensorType>> OutputTypesFor(
      absl::Span<const InputBuffer> inputs) const;

 private:
  friend class Session;
  Callable(std::shared_ptr<SessionState> session, std::shared_ptr<const Plan> plan)
      : session_(std::move(session)), plan_(std::move(plan)) {}
  Callable(std::shared_ptr<SessionState> session, std::shared_ptr<OpenPlans> plans)
      : session_(std::move(session)), open_(std::move(plans)) {}

  std::shared_ptr<SessionState> session_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<OpenPlans> open_;  // In its place, if sizes are open.
};

}  // namespace sluice
