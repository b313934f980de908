#include "core/concurrency/fair_mutex.h"

#include "absl/cleanup/cleanup.h"

namespace sluice {

bool FairMutex::TryToTake(uint32_t share, uint32_t ignored) {
  const uint32_t obstacles = (share == kWriter ? UINT32_MAX : kWriter | kQueue) & ~ignored;
  for (uint32_t seen = state_; (seen & obstacles) == 0;) {
    if (state_.compare_exchange_weak(seen, seen + share)) return true;
  }
  return false;
}

void FairMutex::WaitInLine(uint32_t share) {
  std::unique_lock lock(mutex_);
  const auto link_to = [&](const Waiter* waiter) -> Waiter*& {
    Waiter** link = &first_;
    while (*link != waiter) link = &(*link)->next;
    return *link;
  };
  Waiter own;
  link_to(nullptr) = &own;
  state_ |= kQueue;
  const absl::Cleanup leave = [&] {
    link_to(&own) = own.next;
    if (first_ == nullptr) state_ &= ~kQueue;
    changed_.NotifyAll();
  };
  changed_.Wait(lock, [&] { return first_ == &own && TryToTake(share, kQueue); });
}

}  // namespace sluice
