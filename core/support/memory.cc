#include "core/support/memory.h"

namespace sluice::support {

void* Allocate(int64_t bytes) {
  // Huge pages spare large weights and arenas most of their page faults and TLB misses.
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, Max(bytes, kCacheLine)) != 0)
    return nullptr;
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

bool Tape::Record(int64_t index, const void* from, int64_t bytes) {
  if (bytes == 0) return true;
  if (entries_.size() < (index + 1) * bytes) {
    Block<char> longer;
    if (!longer.Reset(2 * (index + 1) * bytes)) return false;
    if (index > 0) memcpy(longer.begin(), entries_.begin(), index * bytes);
    entries_.Swap(longer);
  }
  used_ = Max(used_, (index + 1) * bytes);
  memcpy(&entries_[index * bytes], from, bytes);
  return true;
}

void Tape::Recall(int64_t index, void* to, int64_t bytes) const {
  if (bytes > 0) memcpy(to, &entries_[index * bytes], bytes);
}

bool Tape::Trim(int64_t kept_bytes) {
  const bool is_wasted = entries_.size() > Max(kept_bytes, 4 * used_);
  used_ = 0;
  if (is_wasted) Block<char>().Swap(entries_);
  return is_wasted;
}

}  // namespace sluice::support
