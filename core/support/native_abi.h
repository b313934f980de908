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
  void* const*
      buffers;  // The arena, the inputs, the outputs, the open buffers, then the constants.
  const KernelFunction* kernels;
  // Returns when all `tasks` are done. Threads take them at least `grain` at a time.
  void (*parallel_for)(const Host* host, KernelFunction kernel, const void* arguments,
                       int64_t tasks, int64_t grain);
  // Called after each launch, by a step that was compiled for profiling.
  void (*launch_done)(const Host* host, int64_t launch);
  // Prints the segment's line of that number.
  void (*print)(const Host* host, int64_t line);
  // Copy entry `index` of a tape, whose entries are all of one size, in and out. Entries are
  // recorded in order; `record` returns zero if there is no room.
  uint8_t (*record)(const Host* host, int64_t tape, int64_t index, const void* from, int64_t bytes);
  void (*recall)(const Host* host, int64_t tape, int64_t index, void* to, int64_t bytes);
  // Does the segment's all-reduce of that number. Returns zero if it fails.
  uint8_t (*all_reduce)(const Host* host, int64_t exchange);
  // Loops read this byte between iterations, and end the step once it is set. It may be null.
  const uint8_t* interrupt;
  const int64_t* sizes;  // The run's table of sizes, if the segment has open ones.
  // Does the segment's custom call of that number. Returns zero if it fails.
  uint8_t (*custom_call)(const Host* host, int64_t call);
  void* state;  // The host's own.
};

enum class HostSlot : uint8_t {
  kBuffers,
  kKernels,
  kParallelFor,
  kLaunchDone,
  kPrint,
  kRecord,
  kRecall,
  kAllReduce,
  kInterrupt,
  kSizes,
  kCustomCall
};

// Runs a whole segment. Returns one of those below, or the index of the check that failed.
using StepFunction = int64_t (*)(const Host* host);

inline constexpr int64_t kStepSucceeded = -1;
inline constexpr int64_t kStepOutOfMemory = -2;
inline constexpr int64_t kStepHostFailed = -3;  // In an all-reduce or a custom call.
inline constexpr int64_t kStepInterrupted = -4;

}  // namespace sluice
