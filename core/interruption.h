#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "absl/functional/function_ref.h"
#include "core/error.h"

namespace sluice {

// While it lives, what this thread does for a run can be cancelled, or meet a deadline. Whatever
// may wait or loop for long asks here, wherever it lies below the session.
class Interruption {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  // With neither, it leaves the thread as it is.
  Interruption(const std::stop_token& token, Deadline deadline);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // Throws `cancelled` or `deadline-exceeded` if the time has come.
  static void Check();
  // Returns once `is_ready`, or throws those.
  static void Wait(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
                   absl::FunctionRef<bool()> is_ready);
  // For generated code: a byte that is set once `Check` would throw. Null if it never will.
  static const uint8_t* Flag();

  static bool IsCauseOf(const Error& error);

 private:
  struct Raise {
    std::atomic<uint8_t>* flag;
    void operator()() const { *flag = 1; }
  };

  Interruption* outer_;
  std::stop_token token_;
  Deadline deadline_;
  std::atomic<uint8_t> flag_ = 0;
  // These two raise the flag, once it has been asked for.
  std::optional<std::stop_callback<Raise>> on_stop_;
  std::jthread timer_;
};

}  // namespace sluice
