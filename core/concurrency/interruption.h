#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "core/concurrency/futex.h"
#include "core/concurrency/timer.h"
#include "core/diagnostics/error.h"

namespace sluice {

// While it lives, what this thread does for a run can be cancelled, or meet a deadline. Whatever
// may wait or loop for long asks here, wherever it lies below the session.
class Interruption {
 public:
  // With neither, it leaves the thread as it is.
  Interruption(const std::stop_token& token, Deadline deadline);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // For work that has to end once it has begun: while the result lives, nothing interrupts.
  static Interruption Suspend() { return {}; }

  // Throws `cancelled` or `deadline-exceeded` if the time has come.
  static void Check();
  // For generated code: a byte that is set once `Check` would throw. Null if it never will.
  static const uint8_t* Flag();
  static bool IsPossible();
  static std::stop_token token();
  static Deadline deadline();

  static bool IsCauseOf(const Error& error);

 private:
  struct Raise {
    std::atomic<uint8_t>* flag;
    void operator()() const { *flag = 1; }
  };

  Interruption();

  Interruption* outer_;
  std::stop_token token_;
  Deadline deadline_;
  std::atomic<uint8_t> flag_ = 0;
  // These two raise the flag, once it has been asked for.
  std::optional<std::stop_callback<Raise>> on_stop_;
  std::optional<Alarm> alarm_;
};

}  // namespace sluice
