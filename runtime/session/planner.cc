#include "runtime/session/planner.h"

#include <deque>
#include <system_error>
#include <thread>

#include "compiler/specialize/specialization.h"
#include "core/concurrency/interruption.h"
#include "executor/tracing.h"

namespace sluice {

// The sole right to make the plans of one family.
class Planner::Claim {
 public:
  Claim(Planner& planner, PlanCache::Key family) : planner_(planner) {
    std::unique_lock lock(planner.mutex_);
    planner.changed_.Wait(lock, [&] { return !planner.in_progress_.contains(family); });
    entry_ = planner.in_progress_.insert(std::move(family)).first;
  }
  ~Claim() {
    const std::scoped_lock lock(planner_.mutex_);
    planner_.in_progress_.erase(entry_);
    planner_.changed_.NotifyAll();
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  Planner& planner_;
  std::set<PlanCache::Key>::iterator entry_;
};

struct Planner::Job {
  std::shared_ptr<Claim> claim;
  Request request;
  std::deque<Tensor> tensors;  // Of its small feeds, as the run's may be gone before it ends.

  // These need the planner's mutex.
  std::shared_ptr<const Plan> plan;
  std::exception_ptr failure;
  bool is_awaited = true;
};

std::shared_ptr<const Plan> Planner::PlanFor(const Request& request, bool is_nested) {
  if (auto plan = plans_.Find(request)) return plan;
  const auto claim =
      is_nested ? nullptr : std::make_shared<Claim>(*this, PlanCache::FamilyOf(request));
  if (auto plan = plans_.Find(request)) return plan;

  const TraceSpan span("plan");
  const NeededNodes needed(request);
  hooks_.check(request, needed);
  std::shared_ptr<const Plan> plan;
  // A trace follows one thread.
  if (!is_nested && Interruption::IsPossible() && TracedRun::Current() == nullptr)
    plan = MakeInBackground(request, claim);
  if (!plan) plan = hooks_.make(request, needed);
  hooks_.approve(request, *plan);
  plans_.Add(request, plan);
  return plan;
}

std::shared_ptr<const Plan> Planner::MakeInBackground(const Request& request,
                                                      std::shared_ptr<Claim> claim) {
  const auto job = std::make_shared<Job>(Job{std::move(claim), request});
  job->request.destinations.clear();
  job->request.carried.clear();
  for (Request::Feed& feed : job->request.feeds) {
    const bool may_be_read = feed.tensor != nullptr && feed.tensor->size() <= kMaxAssumedElements;
    feed.tensor = may_be_read ? &job->tensors.emplace_back(*feed.tensor) : nullptr;
  }
  std::unique_lock lock(mutex_);
  if (stop_.stop_requested()) return nullptr;
  try {
    std::thread(&Planner::Work, this, job).detach();
    ++threads_;
  } catch (const std::system_error&) {
    return nullptr;
  }
  try {
    changed_.Wait(lock, [&] { return job->plan || job->failure; });
  } catch (const Error& error) {
    job->is_awaited = false;
    Diagnostic diagnostic = error.diagnostics().front();
    diagnostic.notes.emplace_back("it was waiting for its program, which is still being compiled");
    throw Error(std::move(diagnostic));
  }
  if (job->failure) std::rethrow_exception(std::exchange(job->failure, nullptr));
  return std::move(job->plan);
}

void Planner::Work(std::shared_ptr<Job> job) {
  const Busy busy(Busy::kHelper);
  try {
    const Interruption interruption(stop_.get_token(), std::nullopt);
    std::shared_ptr<const Plan> plan = hooks_.make(job->request, NeededNodes(job->request));
    std::unique_lock lock(mutex_);
    if (job->is_awaited) {
      job->plan = std::move(plan);
    } else {
      lock.unlock();
      plans_.Add(job->request, std::move(plan));
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    job->failure = std::current_exception();
  }
  job.reset();
  const std::scoped_lock lock(mutex_);
  --threads_;
  changed_.NotifyAll();
}

void Planner::Stop() {
  stop_.request_stop();
  const Interruption none = Interruption::Suspend();
  std::unique_lock lock(mutex_);
  changed_.Wait(lock, [&] { return threads_ == 0; });
}

}  // namespace sluice
