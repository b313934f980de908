#pragma once

namespace sluice::support {

inline constexpr int kRelaxed = __ATOMIC_RELAXED;
inline constexpr int kAcquire = __ATOMIC_ACQUIRE;
inline constexpr int kRelease = __ATOMIC_RELEASE;
inline constexpr int kSequential = __ATOMIC_SEQ_CST;

// The part of `std::atomic` that is needed where there is no standard library.
template <typename T>
class Atomic {
 public:
  Atomic(T value = {}) : value_(value) {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  template <int kOrder = kSequential>
  T Load() const {
    return __atomic_load_n(&value_, kOrder);
  }
  template <int kOrder = kSequential>
  void Store(T value) {
    __atomic_store_n(&value_, value, kOrder);
  }

  // These three return the old value.
  template <int kOrder = kSequential>
  T Exchange(T value) {
    return __atomic_exchange_n(&value_, value, kOrder);
  }
  template <int kOrder = kSequential>
  T Add(T amount) {
    return __atomic_fetch_add(&value_, amount, kOrder);
  }
  T SetBits(T bits) { return __atomic_fetch_or(&value_, bits, kSequential); }

  // As `compare_exchange_weak`.
  template <int kOrder>
  bool TryReplace(T& expected, T value) {
    return __atomic_compare_exchange_n(&value_, &expected, value, true, kOrder, kRelaxed);
  }

 private:
  T value_;
};

}  // namespace sluice::support
