#include "executor/cuda/pool.h"

#include <algorithm>
#include <bit>

namespace sluice::cuda {
namespace {

// Beyond this, it keeps as much as it has lent: a run's results replace those of the run before.
constexpr int64_t kSpareBytes = 256 << 20;
constexpr int64_t kSmallBlock = 1 << 20;

// So that tensors which grow, as a cache does, seldom need another block.
int64_t BlockFor(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(bytes, kAlignment)));
  const int64_t step = power <= kSmallBlock ? power : power / 8;
  return (std::max<int64_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

std::shared_ptr<Memory> Pool::Take(int64_t bytes) {
  bytes = BlockFor(bytes);
  // A list of one, so that giving it back allocates nothing.
  std::list<Memory> block;
  const std::scoped_lock lock(mutex_);
  if (const auto fit = std::ranges::find(idle_, bytes, &Memory::bytes); fit != idle_.end()) {
    block.splice(block.begin(), idle_, fit);
    idle_bytes_ -= bytes;
  } else {
    try {
      block.emplace_back(gpu_, bytes, place_);
    } catch (const Failure& failure) {
      if (failure.kind() != Failure::Kind::kOutOfMemory) throw;
      idle_.clear();
      idle_bytes_ = 0;
      block.emplace_back(gpu_, bytes, place_);
    }
  }
  struct Loan {
    ~Loan() {
      if (const std::shared_ptr<Pool> owner = pool.lock()) owner->Return(block);
    }
    std::weak_ptr<Pool> pool;
    std::list<Memory> block;
  };
  const auto loan = std::make_shared<Loan>();
  loan->pool = weak_from_this();
  loan->block = std::move(block);
  lent_bytes_ += bytes;
  return {loan, &loan->block.front()};
}

int64_t Pool::lent_bytes() {
  const std::scoped_lock lock(mutex_);
  return lent_bytes_;
}

void Pool::Return(std::list<Memory>& block) {
  const std::scoped_lock lock(mutex_);
  lent_bytes_ -= block.front().bytes();
  idle_bytes_ += block.front().bytes();
  idle_.splice(idle_.begin(), block);
  for (; idle_bytes_ > lent_bytes_ + kSpareBytes; idle_.pop_back())
    idle_bytes_ -= idle_.back().bytes();
}

}  // namespace sluice::cuda
