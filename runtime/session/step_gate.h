#pragma once

#include <mutex>
#include <shared_mutex>

namespace sluice {

// A run with iterators or queues has its effects one after another. Such runs pass through this
// gate together, and a snapshot closes it, so that it never sees half of one. See `Transaction`.
class StepGate {
 public:
  std::shared_lock<std::shared_mutex> Pass() {
    const std::scoped_lock in_line(queue_);
    return std::shared_lock(steps_);
  }

  std::unique_lock<std::shared_mutex> Close() {
    const std::scoped_lock in_line(queue_);
    return std::unique_lock(steps_);
  }

 private:
  std::mutex queue_;  // Without it, steps that overlap would keep a snapshot waiting for ever.
  std::shared_mutex steps_;
};

}  // namespace sluice
