#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/support/memory.h"
#include "executor/program.h"
#include "executor/result_pool.h"

namespace sluice {

// The temporaries of one run in flight.
class Workspace {
 public:
  // Grows to hold the segment's, and gives the bytes of arena that those take.
  int64_t Fit(const Segment& segment, std::span<const int64_t> sizes);
  // Adds the addresses of the open buffers to `buffers`.
  void PlaceOpenBuffers(const Segment& segment, std::span<const int64_t> sizes);

  support::Block<std::byte> arena;
  std::vector<void*> buffers;
  std::vector<support::Tape> tapes;

 private:
  friend class Workspaces;

  // Frees what the runs since the last call have mostly left unused. Returns whether there was any.
  bool Trim(int64_t kept_bytes);

  int64_t used_bytes_ = 0;
  int64_t period_ = 0;  // In which it was last trimmed.
  std::unique_ptr<Workspace> next_idle_;
};

// A session's memory for runs. It is reused, so that a warm run allocates nothing, and given back
// once the runs of a whole period have done without it.
class Workspaces {
 public:
  // The use of a workspace, for one run.
  class Lease {
   public:
    explicit Lease(Workspaces& owner);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Workspace& workspace() const { return *workspace_; }

   private:
    Workspaces& owner_;
    std::unique_ptr<Workspace> workspace_;
  };

  // No arena is trimmed for being larger than this.
  void Keep(int64_t bytes);
  int leases() const { return leases_.load(std::memory_order_relaxed); }
  ResultPool& results() { return results_; }

 private:
  // Needs the lock. Returns whether it freed anything.
  bool TrimIfDue();

  std::mutex mutex_;
  std::unique_ptr<Workspace> idle_;
  std::atomic<int> leases_ = 0;
  ResultPool results_;
  int64_t kept_bytes_ = 4 << 20;
  int64_t period_ = 0;
  int64_t runs_in_period_ = 0;
  std::chrono::steady_clock::time_point period_start_ = std::chrono::steady_clock::now();
};

}  // namespace sluice
