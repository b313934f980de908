#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "core/support/thread_pool.h"
#include "runtime/session/session.h"

namespace sluice {

// The most that so many threads of this machine can do, as measured on the spot.
class MachineLimits {
 public:
  struct Share {
    std::string_view limit;  // "fma" or "memory".
    double fraction;
  };

  // Zero threads means one for each processor.
  explicit MachineLimits(int threads);

  // Of the limit that the kernel comes nearer to. For memory, that is the speed of reading one
  // launch's bytes again and again, and so from the nearest cache that holds them.
  Share ShareOf(const KernelProfile& kernel);

 private:
  double BytesPerSecond(int64_t bytes);

  int threads_;
  ThreadPool pool_;
  double flops_per_second_;
  std::map<int64_t, double> bytes_per_second_;  // By the size of what is read.
};

}  // namespace sluice
