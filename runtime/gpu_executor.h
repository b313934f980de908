// A session's GPU. Here the failures of core/cuda become diagnostics.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "core/program.h"
#include "core/support/thread_pool.h"
#include "runtime/launch_total.h"

namespace sluice {

namespace cuda {
class Memory;
struct Workplace;
}  // namespace cuda

class GpuBuffer {
 public:
  explicit GpuBuffer(std::shared_ptr<cuda::Memory> memory) : memory_(std::move(memory)) {}

  // It is not the host's to follow, and keeps the memory alive.
  std::shared_ptr<void> address() const;
  void Upload(std::span<const std::byte> from) const;
  void Download(std::span<std::byte> to) const;

 private:
  std::shared_ptr<cuda::Memory> memory_;
};

// Runs segments that were compiled for CUDA, one at a time, whichever threads ask.
class GpuExecutor {
 public:
  using Printer = std::function<void(std::string_view line)>;

  // Throws if there is no such GPU. See `SessionOptions::gpu`.
  GpuExecutor(std::optional<int> gpu, ThreadPool& pool, int threads, const Printer& print);

  GpuBuffer Allocate(int64_t bytes) const;

  // Turns the segment's schedule into its executable.
  void Load(Segment& segment) const;
  static void Reserve(const Segment& segment);
  // `ports` are the addresses of the inputs and then the outputs. See `Executor::Run` for
  // `totals`.
  void Run(const Segment& segment, std::span<void* const> ports,
           std::span<LaunchTotal> totals) const;

 private:
  std::shared_ptr<cuda::Workplace> place_;
  ThreadPool& pool_;
  int threads_;
  const Printer& print_;
};

}  // namespace sluice
