// The two allocators that memory is planned with.

#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/sizes/names.h"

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

// Buffers whose sizes are open, which a run lays out one after another. In general one can only be
// reused whole. But multiples of one open size, the unit, are packed in an arena of such units: it
// is cut into buffers wherever a tensor starts, and a tensor runs on through as many as it needs.
// One that is a little more than a multiple makes the first of its buffers that much larger.
class OpenBuffers {
 public:
  explicit OpenBuffers(std::optional<Size> unit = {}) : unit_(unit) {}

  // The one that was freed last is likely cached. One of the very size wastes least.
  int64_t Allocate(Size bytes) {
    if (const std::optional<int64_t> units = UnitsIn(bytes)) {
      const auto [start, is_new] = starts_.try_emplace(packed_.Allocate(*units), sizes_.size());
      if (is_new) sizes_.emplace_back(start->first);
      const Size whole = unit_.value_or(0) * *units;
      Size& room = excesses_[start->second];
      if (!Same(bytes, whole)) room = Larger(whole + room, bytes) - whole;
      return start->second;
    }
    const auto latest = [&](const auto& suits) {
      return std::find_if(free_.rbegin(), free_.rend(),
                          [&](int64_t number) { return suits(sizes_[number]); });
    };
    auto fit = latest([&](Size size) { return Same(size, bytes); });
    if (fit == free_.rend()) fit = latest([&](Size size) { return AlwaysLess(bytes - 1, size); });
    if (fit == free_.rend()) {
      whole_.push_back(std::ssize(sizes_));
      sizes_.push_back(bytes);
      return whole_.back();
    }
    const int64_t number = *fit;
    free_.erase(std::next(fit).base());
    return number;
  }

  void Free(int64_t number, Size bytes) {
    if (const std::optional<int64_t> units = UnitsIn(bytes))
      return packed_.Free(sizes_[number], *units);
    free_.push_back(number);
  }

  struct Layout {
    Sizes sizes;
    std::map<int64_t, int64_t> places;  // Among those, by the numbers that `Allocate` gave.
  };
  Layout Finish() const {
    Layout layout;
    const auto add = [&](int64_t number, Size bytes) {
      layout.places[number] = std::ssize(layout.sizes);
      layout.sizes.push_back(bytes);
    };
    for (const int64_t number : whole_) add(number, sizes_[number]);
    for (const auto& [start, number] : starts_) {
      const auto next = starts_.upper_bound(start);
      const int64_t units = (next == starts_.end() ? packed_.size() : next->first) - start;
      add(number, (unit_.value_or(0) * units) + excesses_.at(number));
    }
    return layout;
  }

 private:
  static constexpr int64_t kMaxExcess = 1 << 20;

  std::optional<int64_t> UnitsIn(Size bytes) const {
    if (!unit_ || unit_->example() == 0) return std::nullopt;
    const int64_t units = bytes.example() / unit_->example();
    const Size whole = *unit_ * units;
    const bool is_near = AlwaysLess(bytes - whole, kMaxExcess) && AlwaysLess(whole, 2 * bytes);
    return units > 0 && is_near ? std::optional(units) : std::nullopt;
  }

  std::optional<Size> unit_;
  Sizes sizes_;  // Or where a packed one starts.
  std::vector<int64_t> whole_;
  std::vector<int64_t> free_;
  Arena packed_;
  std::map<int64_t, int64_t> starts_;  // The number of the buffer at each.
  std::map<int64_t, Size> excesses_;   // By those numbers.
};

}  // namespace sluice::ir
