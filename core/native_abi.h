// The contract between generated code and the program that hosts it. Everything here is plain
// data, so that a host can be written against libc alone.

#pragma once

#include <cstdint>

namespace sluice {

// Does tasks [begin, end) of a kernel. Tasks are independent, and their results do not depend on
// how they are divided. `arguments` is an array of 8-byte slots: addresses, then integers.
using KernelFunction = void (*)(const void* arguments, int64_t begin, int64_t end);

// Generated code reads this as an array of pointers, in the order of `HostSlot`.
struct Host {
  void* const* buffers;  // The arena, the inputs, the outputs, then the constants.
  const KernelFunction* kernels;
  // Returns when all `tasks` are done. Threads take them at least `grain` at a time.
  void (*parallel_for)(const Host* host, KernelFunction kernel, const void* arguments,
                       int64_t tasks, int64_t grain);
  // Called after each launch, by a step that was compiled for profiling.
  void (*launch_done)(const Host* host, int64_t launch);
  void* state;  // The host's own.
};

enum class HostSlot : uint8_t { kBuffers, kKernels, kParallelFor, kLaunchDone };

// Runs a whole segment. Returns `kStepSucceeded`, or the index of the check that failed.
using StepFunction = int64_t (*)(const Host* host);

inline constexpr int64_t kStepSucceeded = -1;

}  // namespace sluice
