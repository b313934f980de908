// Lets a handle find out that its graph is gone. Unlike a weak pointer, a `LifetimeWatch` is copied
// as plain bytes and touches no count, so a graph's own nodes can hold millions of them.

#pragma once

#include <atomic>
#include <cstdint>

namespace sluice::internal {

// Counts the lifetimes that have ended in it. It is reused, and never freed.
struct LifetimeSlot {
  std::atomic<uint32_t> generation = 0;
  LifetimeSlot* next_free = nullptr;
};

// A member of the object that is watched.
class Lifetime {
 public:
  Lifetime();
  ~Lifetime();
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

 private:
  friend class LifetimeWatch;
  LifetimeSlot* slot_;
};

class LifetimeWatch {
 public:
  // Of nothing, which never ends.
  LifetimeWatch() = default;
  explicit LifetimeWatch(const Lifetime& lifetime)
      : slot_(lifetime.slot_), generation_(slot_->generation.load(std::memory_order_relaxed)) {}

  bool has_ended() const {
    return slot_ != nullptr && slot_->generation.load(std::memory_order_relaxed) != generation_;
  }

 private:
  const LifetimeSlot* slot_ = nullptr;
  uint32_t generation_ = 0;
};

}  // namespace sluice::internal
