#include "core/concurrency/timer.h"

#include <mutex>
#include <system_error>
#include <thread>

#include "core/concurrency/forking.h"
#include "core/concurrency/futex.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

class Timer {
 public:
  static Timer& Get() {
    static auto* const timer = new Timer;
    return *timer;
  }

  Alarm::Schedule::iterator Add(Alarm::Time time, std::atomic<uint8_t>& flag) {
    const std::scoped_lock lock(mutex_);
    if (!has_thread_) StartThread();
    const auto entry = alarms_.emplace(time, &flag);
    // Most runs end long before their deadlines, and so need not wake the thread.
    if (!next_ || time < *next_) {
      next_ = time;
      ++changes_;
      WakeAll(changes_);
    }
    return entry;
  }

  void Remove(Alarm::Schedule::iterator entry) {
    const std::scoped_lock lock(mutex_);
    alarms_.erase(entry);
  }

 private:
  void StartThread() try {
    std::thread([this] {
      for (;;) {
        const auto [seen, next] = Ring();
        SleepWhile(changes_, seen, next);
      }
    }).detach();
    has_thread_ = true;
  } catch (const std::system_error& error) {
    Fail("no-thread", "a loop with a deadline needs a thread to watch the clock: %s", error.what());
  }

  std::pair<uint32_t, Deadline> Ring() {
    const Busy busy(Busy::kHelper);
    const std::scoped_lock lock(mutex_);
    const Alarm::Time now = std::chrono::steady_clock::now();
    auto alarm = alarms_.begin();
    for (; alarm != alarms_.end() && alarm->first <= now; ++alarm) *alarm->second = 1;
    if (next_ <= now) next_.reset();
    if (alarm != alarms_.end()) next_ = alarm->first;
    return {changes_, next_};
  }

  std::mutex mutex_;
  Alarm::Schedule alarms_;
  Deadline next_;  // When the thread will look again.
  std::atomic<uint32_t> changes_ = 0;
  bool has_thread_ = false;
  ForkHandler after_fork_{[this] {
    has_thread_ = false;
    next_.reset();
    // The stacks of the threads that are gone will be used again.
    static std::atomic<uint8_t> unread;
    for (auto& [time, flag] : alarms_) flag = &unread;
  }};
};

}  // namespace

Alarm::Alarm(Time time, std::atomic<uint8_t>& flag) : entry_(Timer::Get().Add(time, flag)) {}

Alarm::~Alarm() { Timer::Get().Remove(entry_); }

}  // namespace sluice
