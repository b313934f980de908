#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>

#include "core/concurrency/condition.h"
#include "core/concurrency/forking.h"
#include "runtime/session/plan_cache.h"

namespace sluice {

// Finds a request's plan, or has it made. Different plans are made side by side, and runs that need
// the same one share the work. A run that is interrupted leaves that work to finish without it, so
// that requests with short deadlines are served in the end.
class Planner {
 public:
  // All three may throw. `make` may be called on a thread of its own, and the others on the run's.
  struct Hooks {
    std::function<void(const Request&, const NeededNodes&)> check;
    std::function<std::shared_ptr<const Plan>(const Request&, const NeededNodes&)> make;
    std::function<void(const Request&, const Plan&)> approve;
  };

  explicit Planner(Hooks hooks) : hooks_(std::move(hooks)) {}

  // With `is_nested`, it waits for no other thread: those may be waiting for this one.
  std::shared_ptr<const Plan> PlanFor(const Request& request, bool is_nested);
  // Ends its threads. From then on it starts none.
  void Stop();

 private:
  class Claim;
  struct Job;

  // Null if no thread can be started.
  std::shared_ptr<const Plan> MakeInBackground(const Request& request,
                                               std::shared_ptr<Claim> claim);
  void Work(std::shared_ptr<Job> job);

  Hooks hooks_;
  PlanCache plans_;
  std::stop_source stop_;
  std::mutex mutex_;
  Condition changed_;
  std::set<PlanCache::Key> in_progress_;
  int threads_ = 0;
  ForkHandler after_fork_{[this] {
    in_progress_.clear();
    threads_ = 0;
  }};
};

}  // namespace sluice
