#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "executor/result_pool.h"
#include "executor/step/workspace.h"

namespace sluice {

// A session's memory for runs. It is reused, so that a warm run allocates nothing, and given back
// once the runs of a whole period have done without it.
class Workspaces {
  struct Entry {
    support::Workspace workspace;
    int64_t period = 0;  // In which it was last trimmed.
    std::unique_ptr<Entry> next_idle;
  };

 public:
  // The use of a workspace, for one run.
  class Lease {
   public:
    explicit Lease(Workspaces& owner);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    support::Workspace& workspace() const { return entry_->workspace; }

   private:
    Workspaces& owner_;
    std::unique_ptr<Entry> entry_;
  };

  // No arena is trimmed for being larger than this.
  void Keep(int64_t bytes);
  int leases() const { return leases_.load(std::memory_order_relaxed); }
  ResultPool& results() { return results_; }

 private:
  // Needs the lock. Returns whether it freed anything.
  bool TrimIfDue();

  std::mutex mutex_;
  std::unique_ptr<Entry> idle_;
  std::atomic<int> leases_ = 0;
  ResultPool results_;
  int64_t kept_bytes_ = 4 << 20;
  int64_t period_ = 0;
  int64_t runs_in_period_ = 0;
  std::chrono::steady_clock::time_point period_start_ = std::chrono::steady_clock::now();
};

}  // namespace sluice
