#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>

namespace cuda_sim {

// What the process has asked of the simulated device so far.
struct Counters {
  int64_t kernel_launches = 0;  // Outside graphs.
  int64_t library_calls = 0;    // Likewise: products, convolutions and all-reduces.
  int64_t graph_launches = 0;
  int64_t graph_instantiations = 0;
  int64_t graph_edges = 0;  // Of those, less the edges that a path stands in for.
  int64_t modules_loaded = 0;
  int64_t synchronizations = 0;
  int64_t bytes_to_device = 0;  // Counted when a copy runs, in a graph or not.
  int64_t bytes_to_host = 0;
  int64_t allocations = 0;  // Of device or pinned memory.
  int64_t live_allocations = 0;
  int64_t live_device_bytes = 0;
};

// Nothing on a real device, or where there is no driver.
inline std::optional<Counters> ReadCounters() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* read = driver ? dlsym(driver, "CudaSimReadCounters") : nullptr;
  if (!read) return std::nullopt;
  Counters counters;
  reinterpret_cast<void (*)(Counters*)>(read)(&counters);
  return counters;
}

}  // namespace cuda_sim
