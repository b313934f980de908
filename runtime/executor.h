#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program.h"
#include "runtime/thread_pool.h"

namespace sluice {

// Runs programs, from any number of threads. Each run in flight has an arena of its own, and arenas
// are reused, so a warm run allocates nothing.
class Executor {
 public:
  using SlotAddresses = absl::FunctionRef<void*(size_t slot)>;

  explicit Executor(int threads) : pool_(threads) {}

  // `slots` gives the address of each feed, then of each fetch. A program that was compiled for
  // profiling adds the seconds of each launch to `seconds`. Throws if a check fails.
  void Run(const Program& program, SlotAddresses slots, std::span<double> seconds = {});

  // Makes even the first run of `program` a warm one.
  void Reserve(const Program& program);

 private:
  struct Workspace {
    Tensor arena;
    std::vector<void*> buffers;
    std::unique_ptr<Workspace> next_idle;

    void Fit(const Segment& segment);
  };
  class Lease;

  void RunSegment(const Segment& segment, Workspace& workspace, SlotAddresses slots,
                  std::span<double> seconds);

  ThreadPool pool_;
  std::mutex mutex_;
  std::unique_ptr<Workspace> idle_;
};

}  // namespace sluice
