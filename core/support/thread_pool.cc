#include "core/support/thread_pool.h"

namespace sluice {
namespace {

using support::kAcquire;
using support::kRelaxed;
using support::kRelease;
using support::Max;
using support::Min;

// Set in `joined_` between jobs.
constexpr uint32_t kClosed = 1U << 31U;
// Longer than the gaps within a step, and than waking from sleep takes.
constexpr int64_t kSpinNanoseconds = 300'000;
constexpr int kSpinsBetweenYields = 256;
// A thread takes this fraction of what is left of a part, so that a slow one can be helped, and the
// last pieces, which the others wait for, are small.
constexpr int64_t kChunksOfRest = 4;
// A forked child works alone until it notices, and then starts workers of its own.
constexpr uint32_t kJobsBetweenForkTests = 64;

void Relax(int spins) {
  if (spins % kSpinsBetweenYields == 0) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void Futex(support::Atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

int64_t Nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : joined_(kClosed) {
  if (threads > 1 && parts_.Construct(threads)) StartWorkers();
}

void ThreadPool::StartWorkers() {
  process_ = getpid();
  sleepers_.Store(0);
  joined_.Store(kClosed);
  int64_t count = 1;
  for (; count < parts_.size(); ++count) {
    Part& part = parts_[count];
    part.pool = this;
    if (pthread_create(&part.worker, nullptr, WorkerMain, &part) != 0) break;
  }
  threads_ = count;
}

ThreadPool::~ThreadPool() {
  if (threads_ == 1 || getpid() != process_) return;
  stopping_.Store(true);
  job_number_.Add(1);
  Futex(job_number_, FUTEX_WAKE_PRIVATE, INT32_MAX);
  for (int64_t i = 1; i < threads_; ++i) pthread_join(parts_[i].worker, nullptr);
}

void ThreadPool::ParallelFor(KernelFunction kernel, const void* arguments, int64_t tasks,
                             int64_t grain) {
  if (parts_.size() == 0 || tasks <= grain || in_use_.Exchange<kAcquire>(true)) {
    kernel(arguments, 0, tasks);
    return;
  }
  if (job_number_.Load<kRelaxed>() % kJobsBetweenForkTests == 0 && getpid() != process_)
    StartWorkers();
  kernel_ = kernel;
  arguments_ = arguments;
  chunk_ = grain;
  const int64_t parts = Min(Max<int64_t>(tasks / grain, 1), threads_);
  for (int64_t i = 0; i < threads_; ++i) {
    parts_[i].next.Store<kRelaxed>(tasks * Min(i, parts) / parts);
    parts_[i].end = tasks * Min(i + 1, parts) / parts;
  }
  joined_.Store<kRelease>(0);
  job_number_.Add(1);
  if (sleepers_.Load() > 0) Futex(job_number_, FUTEX_WAKE_PRIVATE, INT32_MAX);

  Drain(0);
  joined_.SetBits(kClosed);
  for (int spins = 1; joined_.Load<kAcquire>() != kClosed; ++spins) Relax(spins);
  in_use_.Store<kRelease>(false);
}

void* ThreadPool::WorkerMain(void* part) {
  ThreadPool& pool = *static_cast<Part*>(part)->pool;
  for (uint32_t job = pool.AwaitJobAfter(0); !pool.stopping_.Load();
       job = pool.AwaitJobAfter(job)) {
    if (!pool.Join()) continue;
    pool.Drain(static_cast<Part*>(part) - pool.parts_.begin());
    pool.joined_.Add<kRelease>(-1);
  }
  return nullptr;
}

uint32_t ThreadPool::AwaitJobAfter(uint32_t job) {
  const int64_t deadline = Nanoseconds() + kSpinNanoseconds;
  for (int spins = 1; job_number_.Load<kAcquire>() == job; ++spins) {
    Relax(spins);
    if (spins % kSpinsBetweenYields != 0 || Nanoseconds() < deadline) continue;
    sleepers_.Add(1);
    while (job_number_.Load() == job) Futex(job_number_, FUTEX_WAIT_PRIVATE, job);
    sleepers_.Add(-1);
  }
  return job_number_.Load();
}

bool ThreadPool::Join() {
  uint32_t joined = joined_.Load<kRelaxed>();
  while ((joined & kClosed) == 0) {
    if (joined_.TryReplace<kAcquire>(joined, joined + 1)) return true;
  }
  return false;
}

void ThreadPool::Drain(int64_t first_part) {
  for (int64_t i = 0; i < threads_; ++i) {
    Part& part = parts_[(first_part + i) % threads_];
    for (int64_t rest = 0; (rest = part.end - part.next.Load<kRelaxed>()) > 0;) {
      const int64_t count = Max(chunk_, rest / kChunksOfRest);
      const int64_t begin = part.next.Add<kRelaxed>(count);
      if (begin < part.end) kernel_(arguments_, begin, Min(begin + count, part.end));
    }
  }
}

}  // namespace sluice
