#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace sluice::ir {

// Best fit, with neighbouring holes merged. A hole was in use a moment ago, so it is likely cached.
class Arena {
 public:
  explicit Arena(int64_t unshared_bytes = 0, int64_t start = 0)
      : unshared_bytes_(unshared_bytes), size_(start) {}

  int64_t Allocate(int64_t bytes) {
    if (size_ + bytes <= unshared_bytes_) return std::exchange(size_, size_ + bytes);
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      RemoveHole(offset);
      if (size > bytes) AddHole(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == size_) {
      offset = by_offset_.rbegin()->first;
      RemoveHole(offset);
    }
    size_ = offset + bytes;
    return offset;
  }

  void Free(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += RemoveHole(offset + bytes);
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      if (const auto [start, size] = *std::prev(after); start + size == offset) {
        offset = start;
        bytes += RemoveHole(start);
      }
    }
    AddHole(offset, bytes);
  }

  int64_t size() const { return size_; }

 private:
  void AddHole(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t RemoveHole(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  int64_t unshared_bytes_;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_;
};

}  // namespace sluice::ir
