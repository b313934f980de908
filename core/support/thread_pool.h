#pragma once

#include "core/support/atomic.h"
#include "core/support/memory.h"
#include "core/support/native_abi.h"

namespace sluice {

// Splits a kernel's tasks between the calling thread and workers.
//
// Thread i starts on the i-th part of every range, so that consecutive kernels find their data in
// its cache, and then helps with the other parts. Nothing waits for a worker that has not started:
// the caller can always finish alone. Workers spin briefly between kernels, then sleep.
class ThreadPool {
 public:
  // `threads` counts the caller. There are fewer if the system refuses to start some.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // A caller that finds the pool in use runs all its tasks itself.
  void ParallelFor(KernelFunction kernel, const void* arguments, int64_t tasks, int64_t grain);

 private:
  struct alignas(64) Part {
    support::Atomic<int64_t> next;
    int64_t end = 0;
    ThreadPool* pool = nullptr;
    pthread_t worker = {};  // None for the first part, which is the caller's.
  };

  void StartWorkers();
  static void* WorkerMain(void* part);
  uint32_t AwaitJobAfter(uint32_t job);
  bool Join();
  void Drain(int64_t first_part);

  support::Block<Part> parts_;
  int64_t threads_ = 1;
  int process_ = 0;  // The one that has the workers.
  support::Atomic<bool> in_use_;

  // Workers may read the job only while they are counted in `joined_`.
  alignas(64) support::Atomic<uint32_t> job_number_;
  support::Atomic<uint32_t> joined_;
  support::Atomic<int> sleepers_;
  support::Atomic<bool> stopping_;
  KernelFunction kernel_ = nullptr;
  const void* arguments_ = nullptr;
  int64_t chunk_ = 1;
};

}  // namespace sluice
