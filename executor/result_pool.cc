#include "executor/result_pool.h"

#include <bit>
#include <cstdlib>

#include "core/support/memory.h"

namespace sluice {
namespace {

// The C library keeps smaller blocks itself.
constexpr int64_t kLeastBytes = 64 << 10;
constexpr int64_t kMostBytes = 256 << 20;
constexpr size_t kMaxBlocks = 256;
// A few huge pages can take longer to come by than a pass over them saves.
constexpr int64_t kWorthHugePages = 8 << 20;
// Sizes that creep up, as a cache's do, share a block for a while.
constexpr int64_t kSizesPerDoubling = 8;

}  // namespace

Tensor ResultPool::NewTensor(const BufferType& type) {
  const int64_t bytes = type.bytes();
  if (bytes < kLeastBytes || bytes > kMostBytes)
    return Tensor::Uninitialized(type.dtype, type.dims);
  const auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes)) / kSizesPerDoubling;
  Block block = Take((bytes + step - 1) / step * step);
  const auto give_back = [weak = std::weak_ptr(shelf_), size = block.bytes](std::byte* memory) {
    Block used = {{memory, free}, size};
    const std::shared_ptr<Shelf> shelf = weak.lock();
    if (!shelf) return;
    const std::unique_lock lock(shelf->mutex, std::try_to_lock);
    if (lock && shelf->blocks.size() < shelf->blocks.capacity())
      shelf->blocks.push_back(std::move(used));
  };
  return Tensor::Over({block.memory.release(), give_back}, type.dtype, type.dims);
}

ResultPool::Block ResultPool::Take(int64_t bytes) {
  if (const std::unique_lock lock(shelf_->mutex, std::try_to_lock); lock) {
    std::vector<Block>& blocks = shelf_->blocks;
    blocks.reserve(kMaxBlocks);
    if (const auto fit = std::ranges::find(blocks.rbegin(), blocks.rend(), bytes, &Block::bytes);
        fit != blocks.rend()) {
      Block block = std::move(*fit);
      blocks.erase(std::next(fit).base());
      return block;
    }
    auto kept = blocks.begin();
    for (int64_t freed = 0; freed < bytes && kept != blocks.end(); ++kept) freed += kept->bytes;
    blocks.erase(blocks.begin(), kept);
  }
  void* memory = bytes < kWorthHugePages ? std::aligned_alloc(support::kCacheLine, bytes)
                                         : support::Allocate(bytes);
  Block block = {{static_cast<std::byte*>(memory), free}, bytes};
  if (block.memory == nullptr) throw std::bad_alloc();
  return block;
}

void ResultPool::Trim() {
  const std::unique_lock lock(shelf_->mutex, std::try_to_lock);
  if (!lock) return;
  std::erase_if(shelf_->blocks, [](const Block& block) { return !block.is_recent; });
  for (Block& block : shelf_->blocks) block.is_recent = false;
}

}  // namespace sluice
