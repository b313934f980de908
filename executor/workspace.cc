#include "executor/workspace.h"

#include <malloc.h>

#include <ctime>

namespace sluice {
namespace {

// A period ends after either.
constexpr int64_t kRunsPerPeriod = 1024;
constexpr std::chrono::seconds kLongestPeriod(10);

// Open sizes often creep up, as a cache does. New pages are slow to touch, and spare ones cost only
// addresses until then.
constexpr int64_t kRoomToGrow = 3;

// Whole cache lines.
int64_t Aligned(int64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

int64_t Workspace::Fit(const Segment& segment, std::span<const int64_t> sizes) {
  int64_t bytes = segment.arena_bytes;
  for (const int64_t entry : segment.open_buffers) bytes += Aligned(sizes[entry]);
  used_bytes_ = std::max(used_bytes_, bytes);
  if (arena.size() < bytes) {
    const bool has_room = !segment.open_buffers.empty() && bytes < INT64_MAX / kRoomToGrow &&
                          arena.Reset(kRoomToGrow * bytes);
    if (!has_room && !arena.Reset(bytes)) throw std::bad_alloc();
  }
  if (std::ssize(tapes) < segment.tapes) tapes.resize(segment.tapes);
  buffers.reserve(1 + segment.inputs.size() + segment.outputs.size() + segment.open_buffers.size() +
                  segment.constants.size());
  return bytes;
}

void Workspace::PlaceOpenBuffers(const Segment& segment, std::span<const int64_t> sizes) {
  std::byte* next = arena.begin() + segment.arena_bytes;
  for (const int64_t entry : segment.open_buffers)
    buffers.push_back(std::exchange(next, next + Aligned(sizes[entry])));
}

bool Workspace::Trim(int64_t kept_bytes) {
  bool has_freed = arena.size() > std::max(kept_bytes, 4 * std::exchange(used_bytes_, 0));
  if (has_freed) support::Block<std::byte>().Swap(arena);
  for (support::Tape& tape : tapes) has_freed |= tape.Trim(kept_bytes);
  return has_freed;
}

Workspaces::Lease::Lease(Workspaces& owner) : owner_(owner) {
  const std::scoped_lock lock(owner_.mutex_);
  workspace_ = owner_.idle_ ? std::move(owner_.idle_) : std::make_unique<Workspace>();
  owner_.idle_ = std::move(workspace_->next_idle_);
  ++owner_.leases_;
}

Workspaces::Lease::~Lease() {
  std::unique_lock lock(owner_.mutex_);
  --owner_.leases_;
  workspace_->next_idle_ = std::move(owner_.idle_);
  owner_.idle_ = std::move(workspace_);
  if (!owner_.TrimIfDue()) return;
  lock.unlock();
  malloc_trim(0);  // Or the C library might keep the pages.
}

void Workspaces::Keep(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  kept_bytes_ = std::max(kept_bytes_, kRoomToGrow * bytes);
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
  for (Workspace* each = idle_.get(); each != nullptr;
       each = has_ended ? each->next_idle_.get() : nullptr) {
    if (std::exchange(each->period_, period_) != period_) has_freed |= each->Trim(kept_bytes_);
  }
  return has_freed;
}

}  // namespace sluice
