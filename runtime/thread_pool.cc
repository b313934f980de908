#include "runtime/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>

namespace sluice {
namespace {

// Set in `joined_` between jobs.
constexpr uint32_t kClosed = 1U << 31U;
// Longer than the gaps within a step, and than waking from sleep takes.
constexpr std::chrono::microseconds kSpinTime(300);
constexpr int kSpinsBetweenYields = 256;
// Each part is taken in about this many pieces, so that a slow thread can be helped.
constexpr int64_t kChunksPerPart = 8;

void Relax(int spins) {
  if (spins % kSpinsBetweenYields == 0) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void Futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

int AvailableProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

ThreadPool::ThreadPool(int threads) : parts_(std::max(threads, 1)), joined_(kClosed) {
  for (; threads_ < threads; ++threads_) {
    Part& part = parts_[threads_];
    part.pool = this;
    if (pthread_create(&part.worker, nullptr, WorkerMain, &part) != 0) break;
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++job_number_;
  Futex(job_number_, FUTEX_WAKE_PRIVATE, INT_MAX);
  for (int64_t i = 1; i < threads_; ++i) pthread_join(parts_[i].worker, nullptr);
}

void ThreadPool::ParallelFor(KernelFunction kernel, const void* arguments, int64_t tasks,
                             int64_t grain) {
  if (threads_ == 1 || in_use_.exchange(true, std::memory_order_acquire)) {
    kernel(arguments, 0, tasks);
    return;
  }
  kernel_ = kernel;
  arguments_ = arguments;
  chunk_ = std::max(grain, tasks / (threads_ * kChunksPerPart));
  const int64_t parts = std::clamp<int64_t>(tasks / grain, 1, threads_);
  for (int64_t i = 0; i < threads_; ++i) {
    parts_[i].next.store(tasks * std::min(i, parts) / parts, std::memory_order_relaxed);
    parts_[i].end = tasks * std::min(i + 1, parts) / parts;
  }
  joined_.store(0, std::memory_order_release);
  ++job_number_;
  if (sleepers_ > 0) Futex(job_number_, FUTEX_WAKE_PRIVATE, INT_MAX);

  Drain(0);
  joined_.fetch_or(kClosed);
  for (int spins = 1; joined_.load(std::memory_order_acquire) != kClosed; ++spins) Relax(spins);
  in_use_.store(false, std::memory_order_release);
}

void* ThreadPool::WorkerMain(void* part) {
  ThreadPool& pool = *static_cast<Part*>(part)->pool;
  for (uint32_t job = pool.AwaitJobAfter(0); !pool.stopping_; job = pool.AwaitJobAfter(job)) {
    if (!pool.Join()) continue;
    pool.Drain(static_cast<Part*>(part) - pool.parts_.data());
    pool.joined_.fetch_sub(1, std::memory_order_release);
  }
  return nullptr;
}

uint32_t ThreadPool::AwaitJobAfter(uint32_t job) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; job_number_.load(std::memory_order_acquire) == job; ++spins) {
    Relax(spins);
    if (spins % kSpinsBetweenYields != 0 || std::chrono::steady_clock::now() < deadline) continue;
    ++sleepers_;
    while (job_number_ == job) Futex(job_number_, FUTEX_WAIT_PRIVATE, job);
    --sleepers_;
  }
  return job_number_;
}

bool ThreadPool::Join() {
  uint32_t joined = joined_.load(std::memory_order_relaxed);
  while ((joined & kClosed) == 0) {
    if (joined_.compare_exchange_weak(joined, joined + 1, std::memory_order_acquire)) return true;
  }
  return false;
}

void ThreadPool::Drain(int64_t first_part) {
  for (int64_t i = 0; i < threads_; ++i) {
    Part& part = parts_[(first_part + i) % threads_];
    while (part.next.load(std::memory_order_relaxed) < part.end) {
      const int64_t begin = part.next.fetch_add(chunk_, std::memory_order_relaxed);
      if (begin < part.end) kernel_(arguments_, begin, std::min(begin + chunk_, part.end));
    }
  }
}

}  // namespace sluice
