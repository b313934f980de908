#include "executor/workspaces.h"

#include <malloc.h>

#include <algorithm>
#include <ctime>
#include <utility>

namespace sluice {
namespace {

// A period ends after either.
constexpr int64_t kRunsPerPeriod = 1024;
constexpr std::chrono::seconds kLongestPeriod(10);

}  // namespace

Workspaces::Lease::Lease(Workspaces& owner) : owner_(owner) {
  const std::scoped_lock lock(owner_.mutex_);
  entry_ = owner_.idle_ ? std::move(owner_.idle_) : std::make_unique<Entry>();
  owner_.idle_ = std::move(entry_->next_idle);
  ++owner_.leases_;
}

Workspaces::Lease::~Lease() {
  std::unique_lock lock(owner_.mutex_);
  --owner_.leases_;
  entry_->next_idle = std::move(owner_.idle_);
  owner_.idle_ = std::move(entry_);
  if (!owner_.TrimIfDue()) return;
  lock.unlock();
  malloc_trim(0);  // Or the C library might keep the pages.
}

void Workspaces::Keep(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  kept_bytes_ = std::max(kept_bytes_, support::Workspace::kRoomToGrow * bytes);
}

bool Workspaces::TrimIfDue() {
  timespec coarse = {};  // The exact clock would add to every small run.
  clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
  const std::chrono::steady_clock::time_point now(std::chrono::seconds(coarse.tv_sec) +
                                                  std::chrono::nanoseconds(coarse.tv_nsec));
  const bool has_ended =
      ++runs_in_period_ >= kRunsPerPeriod || now - period_start_ > kLongestPeriod;
  if (has_ended) {
    ++period_;
    runs_in_period_ = 0;
    period_start_ = now;
    results_.Trim();
  }
  // One that was in use when the period ended has its turn when it comes back.
  bool has_freed = false;
  for (Entry* each = idle_.get(); each != nullptr;
       each = has_ended ? each->next_idle.get() : nullptr) {
    if (std::exchange(each->period, period_) != period_)
      has_freed |= each->workspace.Trim(kept_bytes_);
  }
  return has_freed;
}

}  // namespace sluice
