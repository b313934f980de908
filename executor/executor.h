#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/support/thread_pool.h"
#include "executor/gpu_executor.h"
#include "executor/program.h"
#include "executor/workspaces.h"

namespace sluice {

// Runs programs, from any number of threads.
class Executor {
 public:
  using SlotAddresses = absl::FunctionRef<void*(size_t slot)>;

  using Printer = std::function<void(std::string_view line)>;

  Executor(int threads, Printer print)
      : threads_(threads), pool_(threads), print_(std::move(print)) {}

  // From now on, programs are for that GPU. Throws if it cannot be used. Calls after the first to
  // succeed do nothing.
  void UseGpu(std::optional<int> gpu, bool uses_graphs);
  // Null until then.
  const GpuExecutor* gpu() const { return gpu_in_use_; }

  // Readies a program that has just been compiled.
  void Load(Program& program) const;
  // Memory for a precomputed value, on the device that runs the programs.
  std::shared_ptr<void> Allocate(const BufferType& type) const;

  ResultPool& results() { return workspaces_.results(); }

  // `slots` gives the address of each of the program's slots, which for a GPU may be the host's
  // only for feeds and fetches. A program that was compiled for profiling adds each launch to
  // `totals`. `sizes` is the run's table, if the program has open sizes. Throws if a check fails.
  void Run(const Program& program, SlotAddresses slots, std::span<const int64_t> sizes = {},
           std::span<LaunchTotal> totals = {});

  void Run(const Segment& segment, SlotAddresses slots);

  // Makes even the first run of `program` a warm one.
  void Reserve(const Program& program, std::span<const int64_t> sizes);

 private:
  void RunSegment(const Segment& segment, support::Workspace& workspace, SlotAddresses slots,
                  std::span<const int64_t> sizes, std::span<LaunchTotal> totals);

  int threads_;
  ThreadPool pool_;
  Printer print_;
  std::unique_ptr<GpuExecutor> gpu_;
  std::atomic<const GpuExecutor*> gpu_in_use_ = nullptr;
  std::mutex mutex_;
  Workspaces workspaces_;
};

}  // namespace sluice
