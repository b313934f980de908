#include "core/concurrency/condition.h"

#include "core/concurrency/forking.h"
#include "core/concurrency/interruption.h"

namespace sluice {

void Condition::NotifyAll() {
  ++changes_;
  if (sleepers_ > 0) WakeAll(changes_);
}

void Condition::Wait(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready) {
  Await(lock, is_ready, {}, /*is_idle=*/false);
}

bool Condition::WaitIdly(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready,
                         Deadline until) {
  return Await(lock, is_ready, until, /*is_idle=*/true);
}

bool Condition::Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready,
                      Deadline until, bool is_idle) {
  if (is_ready()) return true;
  const std::stop_callback on_stop(Interruption::token(), [this] { NotifyAll(); });
  Deadline end = Interruption::deadline();
  if (!end || (until && until < end)) end = until;
  for (uint32_t seen = changes_; !is_ready(); seen = changes_) {
    Interruption::Check();
    if (until && std::chrono::steady_clock::now() >= until) return false;
    lock.unlock();
    {
      std::optional<Idle> idle;
      if (is_idle) idle.emplace();
      ++sleepers_;
      SleepWhile(changes_, seen, end);
      --sleepers_;
    }
    lock.lock();
  }
  return true;
}

}  // namespace sluice
