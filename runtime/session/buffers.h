#pragma once

#include <vector>

#include "compiler/check/request.h"
#include "runtime/gpu_executor.h"
#include "runtime/session/callable.h"

namespace sluice {

// Where a program finds a tensor's elements. With a GPU, those that are on it stay there.
void* AddressFor(const Tensor& tensor, const GpuExecutor* gpu);

// The memory of a run's feeds, and new tensors for its results.
struct RunBuffers {
  // Without a GPU, all are the host's. Throws if a feed is on another.
  RunBuffers(const Request& request, const std::vector<BufferType>& fetches,
             const GpuExecutor* gpu);

  std::vector<InputBuffer> inputs;
  std::vector<OutputBuffer> outputs;
  std::vector<Tensor> results;
};

}  // namespace sluice
