#pragma once

#include <algorithm>
#include <span>

#include "executor/cuda/communicator.h"

namespace sluice::cuda {

using Bytes = std::span<const std::byte>;

// What a run asks of the program that it is part of. Any of these may throw, which ends the run.
class Listener {
 public:
  virtual ~Listener() = default;

  // It must throw.
  virtual void FailCheck(int64_t check, std::span<const Bytes> operands) = 0;
  virtual void PrintLine(int64_t line, std::span<const Bytes> operands) = 0;
  // Between the iterations of a loop.
  virtual void Poll() = 0;
  // Before an all-reduce. Gives null if there are no other replicas.
  virtual const Communicator* Meet(int64_t exchange) = 0;
  // For feeds and fetches, which may be large enough to share among threads.
  virtual void CopyOnHost(std::byte* to, Bytes from) { std::ranges::copy(from, to); }

  // A run that is timed makes its launches one by one.
  virtual bool is_timed() const { return false; }
  virtual void LaunchDone(int64_t launch, double seconds) {}
};

}  // namespace sluice::cuda
