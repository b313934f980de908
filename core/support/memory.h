#pragma once

#include "core/support/libc.h"

namespace sluice::support {

template <typename T>
constexpr T Min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

inline constexpr int64_t kCacheLine = 64;

// Aligned to a cache line, and to be given to `free`. Null if there is no room.
void* Allocate(int64_t bytes);

// An owned array, which is empty until `Reset` succeeds. Its elements are not constructed.
template <typename T>
class Block {
 public:
  Block() = default;
  ~Block() { free(static_cast<void*>(elements_)); }
  Block(Block&& other) noexcept { Swap(other); }
  Block& operator=(Block&&) = delete;

  // Drops the old elements. False if there is no room for the new ones.
  bool Reset(int64_t size) {
    free(static_cast<void*>(elements_));
    elements_ = static_cast<T*>(Allocate(size * sizeof(T)));
    size_ = elements_ != nullptr ? size : 0;
    return elements_ != nullptr;
  }
  // The same, and constructs them.
  bool Construct(int64_t size) {
    if (!Reset(size)) return false;
    for (T& element : *this) new (static_cast<void*>(&element)) T();
    return true;
  }
  // The caller is to free them.
  T* Release() {
    T* const elements = elements_;
    elements_ = nullptr;
    size_ = 0;
    return elements;
  }
  // Keeps the first so many elements.
  void Truncate(int64_t size) { size_ = size; }
  void Swap(Block& other) noexcept {
    T* const elements = elements_;
    const int64_t size = size_;
    elements_ = other.elements_;
    size_ = other.size_;
    other.elements_ = elements;
    other.size_ = size;
  }

  int64_t size() const { return size_; }
  T* begin() const { return elements_; }
  T* end() const { return elements_ + size_; }
  T& operator[](int64_t index) const { return elements_[index]; }

 private:
  T* elements_ = nullptr;
  int64_t size_ = 0;
};

// What a loop keeps for its backward pass: see `Host::record`.
class Tape {
 public:
  bool Record(int64_t index, const void* from, int64_t bytes);
  void Recall(int64_t index, void* to, int64_t bytes) const;
  // Frees it, if it is large and has been mostly unused since the last call. Returns whether it
  // did.
  bool Trim(int64_t kept_bytes);

 private:
  Block<char> entries_;
  int64_t used_ = 0;
};

}  // namespace sluice::support
