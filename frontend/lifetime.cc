#include "frontend/lifetime.h"

#include <deque>
#include <limits>
#include <mutex>
#include <utility>

namespace sluice::internal {
namespace {

// It grows only to the most graphs that were alive at once.
struct SlotPool {
  std::mutex mutex;
  std::deque<LifetimeSlot> slots;
  LifetimeSlot* first_free = nullptr;
};

SlotPool& Pool() {
  static auto* const pool = new SlotPool;
  return *pool;
}

LifetimeSlot* TakeSlot() {
  SlotPool& pool = Pool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.first_free == nullptr) return &pool.slots.emplace_back();
  return std::exchange(pool.first_free, pool.first_free->next_free);
}

}  // namespace

Lifetime::Lifetime() : slot_(TakeSlot()) {}

Lifetime::~Lifetime() {
  // A slot whose count would wrap is retired, or its oldest watches would come back to life.
  if (++slot_->generation == std::numeric_limits<uint32_t>::max()) return;
  SlotPool& pool = Pool();
  const std::scoped_lock lock(pool.mutex);
  slot_->next_free = std::exchange(pool.first_free, slot_);
}

}  // namespace sluice::internal
