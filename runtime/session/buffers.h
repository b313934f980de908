#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/check/request.h"
#include "executor/gpu_executor.h"
#include "executor/result_pool.h"
#include "runtime/session/callable.h"

namespace sluice {

template <typename Void>
bool Overlap(const OutputBuffer& a, const Buffer<Void>& b) {
  const auto start = [](const auto& buffer) { return reinterpret_cast<uintptr_t>(buffer.data); };
  const auto end = [&](const auto& buffer) {
    return start(buffer) + (buffer.size * SizeOf(buffer.dtype));
  };
  return std::max(start(a), start(b)) < std::min(end(a), end(b));
}

// Where a program finds a tensor's elements. With a GPU, those that are on it stay there.
void* AddressFor(const Tensor& tensor, const GpuExecutor* gpu);

// The memory of a run's feeds, and new tensors for its results.
struct RunBuffers {
  // Without a GPU, all are the host's. Throws if a feed is on another.
  RunBuffers(const Request& request, const std::vector<BufferType>& fetches,
             std::span<const Extension> extensions, ResultPool& pool, const GpuExecutor* gpu);

  absl::InlinedVector<InputBuffer, 8> inputs;
  absl::InlinedVector<OutputBuffer, 8> outputs;
  std::vector<Tensor> results;

 private:
  // The memory of a fetch's destination, if a kernel may write there.
  std::byte* DestinationOf(const Request& request, Value fetch, const BufferType& type) const;
};

// Copies a result to its destination, unless it is there.
void Deliver(Value fetch, const Tensor& result, Tensor& destination);

}  // namespace sluice
