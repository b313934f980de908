// The ways in which a run may end without a result, though nothing is wrong.

#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "absl/status/status.h"

namespace sluice {

class Trace;

// The deadline or the token stops a run that has not started to compute, waits for the compiler, a
// variable, a queue or an iterator, or is in a loop. Its status is then `kDeadlineExceeded` or
// `kCancelled`, and no variable has changed.
//
//   session.Run({}, {batch}, {}, {.deadline = std::chrono::steady_clock::now() + 2s});
struct RunOptions {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::stop_token stop_token;
  Trace* trace = nullptr;  // Gets the times of the run's kernels.
  // A fetch that extends a feed, as a key-value cache does, may share that feed's memory, and is
  // then copied if its elements are read. Whoever always reads them saves a copy by saying no.
  bool grows_in_place = true;
};

// Whether the run only found an iterator at its end, or a queue closed with too few elements.
bool IsEndOfData(const absl::Status& status);

}  // namespace sluice
