#include "core/concurrency/forking.h"

#include <pthread.h>

#include <mutex>

#include "core/concurrency/futex.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr std::chrono::seconds kPatience(60);

// `gate` counts the busy threads, below these.
constexpr uint32_t kForkWaits = 1U << 31U;
constexpr uint32_t kForking = 1U << 30U;

constinit std::atomic<uint32_t> gate = 0;
constinit std::atomic<bool> was_forked_while_busy = false;
thread_local int depth = 0;

// Only forks and their handlers touch these. Neither is ever destroyed, as exiting may need them.
std::mutex& ForkMutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}
struct Handlers {
  std::mutex mutex;
  std::list<std::function<void()>> all;
};
Handlers& TheHandlers() {
  static auto* const handlers = new Handlers;
  return *handlers;
}

void Enter(uint32_t obstacles) {
  for (uint32_t seen = gate;;) {
    if ((seen & obstacles) != 0) {
      SleepWhile(gate, seen);
      seen = gate;
    } else if (gate.compare_exchange_weak(seen, seen + 1)) {
      return;
    }
  }
}

void Leave() {
  if (--gate == kForkWaits) WakeAll(gate);
}

void BeforeFork() {
  ForkMutex().lock();
  gate |= kForkWaits;
  const auto end = std::chrono::steady_clock::now() + kPatience;
  // A callback that forks would wait for its own run.
  while (depth == 0 && std::chrono::steady_clock::now() < end) {
    uint32_t seen = kForkWaits;
    if (gate.compare_exchange_strong(seen, kForkWaits | kForking)) break;
    SleepWhile(gate, seen, end);
  }
  TheHandlers().mutex.lock();
}

void InParent() {
  TheHandlers().mutex.unlock();
  gate &= ~(kForkWaits | kForking);
  WakeAll(gate);
  ForkMutex().unlock();
}

void InChild() {
  if ((gate.exchange(depth > 0 ? 1 : 0) & kForking) == 0) was_forked_while_busy = true;
  if (!was_forked_while_busy) {
    for (const std::function<void()>& repair : TheHandlers().all) repair();
  }
  TheHandlers().mutex.unlock();
  ForkMutex().unlock();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, InParent, InChild);

}  // namespace

Busy::Busy(Kind kind) {
  if (kind == kNewCall && was_forked_while_busy) {
    throw Error(Diagnostic{
        .code = "forked-while-busy",
        .message = "this process was forked in the middle of a run, so it cannot use a session",
        .help = "do not fork from a callback, or beside a run that takes over a minute"});
  }
  if (depth++ == 0) Enter(kind == kNewCall ? kForkWaits : kForking);
}

Busy::~Busy() {
  if (--depth == 0) Leave();
}

Idle::Idle() : depth_(std::exchange(depth, 0)) {
  if (depth_ > 0) Leave();
}

Idle::~Idle() {
  if (depth_ > 0) Enter(kForking);
  depth = depth_;
}

ForkHandler::ForkHandler(std::function<void()> repair) {
  const std::scoped_lock lock(TheHandlers().mutex);
  entry_ = TheHandlers().all.insert(TheHandlers().all.end(), std::move(repair));
}

ForkHandler::~ForkHandler() {
  const std::scoped_lock lock(TheHandlers().mutex);
  TheHandlers().all.erase(entry_);
}

}  // namespace sluice
