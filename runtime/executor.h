#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program.h"
#include "core/support/thread_pool.h"

namespace sluice {

// Runs programs, from any number of threads. Each run in flight has an arena of its own, and arenas
// are reused, so a warm run allocates nothing.
class Executor {
 public:
  using SlotAddresses = absl::FunctionRef<void*(size_t slot)>;

  using Printer = std::function<void(std::string_view line)>;

  Executor(int threads, Printer print) : pool_(threads), print_(std::move(print)) {}

  // `slots` gives the address of each of the program's slots. A program that was compiled for
  // profiling adds the seconds of each launch to `seconds`. Throws if a check fails.
  void Run(const Program& program, SlotAddresses slots, std::span<double> seconds = {});

  void Run(const Segment& segment, SlotAddresses slots);

  // Makes even the first run of `program` a warm one.
  void Reserve(const Program& program);

 private:
  struct Workspace {
    Tensor arena;
    std::vector<void*> buffers;
    std::vector<support::Tape> tapes;
    std::unique_ptr<Workspace> next_idle;

    void Fit(const Segment& segment);
  };
  class Lease;

  void RunSegment(const Segment& segment, Workspace& workspace, SlotAddresses slots,
                  std::span<double> seconds);

  ThreadPool pool_;
  Printer print_;
  std::mutex mutex_;
  std::unique_ptr<Workspace> idle_;
};

}  // namespace sluice
