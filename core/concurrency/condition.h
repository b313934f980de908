#pragma once

#include <mutex>

#include "absl/functional/function_ref.h"
#include "core/concurrency/futex.h"

namespace sluice {

// A condition variable whose waits throw as `Interruption::Check` does.
class Condition {
 public:
  void NotifyAll();

  // For what another busy thread will bring about.
  void Wait(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready);
  // For what may never come, such as data. The process may fork meanwhile. False if `until` passes.
  bool WaitIdly(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready,
                Deadline until = {});

 private:
  bool Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready, Deadline until,
             bool is_idle);

  std::atomic<uint32_t> changes_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace sluice
