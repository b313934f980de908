// Sharing coarse work, which may throw, among threads that are started for it.

#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace sluice {

// Calls `body` on [0, count), on this thread and as many others as can be started, up to `threads`
// in all. Only this thread notices an interruption, or that the process is exiting. The first
// exception is thrown again here.
void InParallel(int threads, size_t count, absl::FunctionRef<void(size_t)> body);

// While it lives, an op that the host computes for this thread may use so many threads.
class ThreadAllowance {
 public:
  explicit ThreadAllowance(int threads);
  ~ThreadAllowance();
  ThreadAllowance(const ThreadAllowance&) = delete;
  ThreadAllowance& operator=(const ThreadAllowance&) = delete;

  // One, if there is no allowance.
  static int threads();

 private:
  int outer_;
};

}  // namespace sluice
