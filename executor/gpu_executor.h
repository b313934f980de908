// A session's GPU. Here the failures of executor/cuda become diagnostics.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "core/support/thread_pool.h"
#include "executor/launch_total.h"
#include "executor/program.h"

namespace sluice {

namespace cuda {
class Memory;
class Pool;
struct Workplace;
}  // namespace cuda

class GpuBuffer {
 public:
  explicit GpuBuffer(std::shared_ptr<cuda::Memory> memory) : memory_(std::move(memory)) {}

  // It is not the host's to follow, and keeps the memory alive.
  std::shared_ptr<void> address() const;
  void Upload(std::span<const std::byte> from) const;
  void Download(std::span<std::byte> to) const;
  void CopyFrom(const DeviceMemory& from, int64_t bytes) const;

 private:
  std::shared_ptr<cuda::Memory> memory_;
};

// Runs segments that were compiled for CUDA, one at a time, whichever threads ask.
class GpuExecutor {
 public:
  using Printer = std::function<void(std::string_view line)>;

  // Throws if there is no such GPU. See `SessionOptions::gpu`.
  GpuExecutor(std::optional<int> gpu, bool uses_graphs, ThreadPool& pool, int threads,
              const Printer& print);

  int number() const;
  GpuBuffer Allocate(int64_t bytes) const;

  // Tensors that are yet to be written. The second is the host's: pinned if it is large, unless
  // much memory is pinned already.
  Tensor NewOnDevice(const BufferType& type) const;
  Tensor NewOnHost(const BufferType& type) const;
  // See the methods of `Session`.
  Tensor ToDevice(const Tensor& tensor) const;
  Tensor Pin(const Tensor& tensor) const;
  Tensor Borrow(std::shared_ptr<const void> address, const BufferType& type) const;

  // Turns the segment's schedule into its executable.
  void Load(Segment& segment) const;
  static void Reserve(const Segment& segment, std::span<const int64_t> sizes);
  // `ports` are the addresses of the inputs and then the outputs. See `Executor::Run` for
  // `totals`.
  void Run(const Segment& segment, std::span<void* const> ports, std::span<const int64_t> sizes,
           std::span<LaunchTotal> totals) const;

 private:
  Tensor NewPinned(const BufferType& type) const;

  std::shared_ptr<cuda::Workplace> place_;
  std::shared_ptr<cuda::Pool> device_blocks_;
  std::shared_ptr<cuda::Pool> pinned_blocks_;
  ThreadPool& pool_;
  int threads_;
  const Printer& print_;
};

}  // namespace sluice
