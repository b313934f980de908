#pragma once

#include "core/concurrency/condition.h"

namespace sluice {

// A `std::shared_mutex` that serves threads in the order in which they came, so that readers who
// overlap cannot keep a writer out. Waiting for it throws as `Interruption::Check` does.
class FairMutex {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard's locks call these.
  void lock() { Take(kWriter); }
  void unlock() { Release(kWriter); }
  void lock_shared() { Take(kReader); }
  void unlock_shared() { Release(kReader); }
  // NOLINTEND(readability-identifier-naming)

 private:
  // What each adds to the state.
  static constexpr uint32_t kReader = 1;
  static constexpr uint32_t kWriter = 1U << 30U;
  static constexpr uint32_t kQueue = 1U << 31U;

  struct Waiter {
    Waiter* next = nullptr;
  };

  void Take(uint32_t share) {
    if (!TryToTake(share, /*ignored=*/0)) WaitInLine(share);
  }
  void Release(uint32_t share) {
    if (state_.fetch_sub(share) - share == kQueue) changed_.NotifyAll();
  }
  bool TryToTake(uint32_t share, uint32_t ignored);
  void WaitInLine(uint32_t share);

  std::atomic<uint32_t> state_ = 0;
  std::mutex mutex_;
  Waiter* first_ = nullptr;
  Condition changed_;
};

}  // namespace sluice
