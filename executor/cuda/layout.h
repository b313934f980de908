#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "executor/cuda/workplace.h"

namespace sluice::cuda {

constexpr int64_t Aligned(int64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

// What a run's table of sizes decides in a schedule.
struct Survey {
  explicit Survey(const Schedule& schedule);

  std::vector<const Batch*> batches;
  // A library is planned for the very value of each of these. For the others, which are grids and
  // the sizes of buffers, a greater value will do.
  std::vector<Amount> exact;
  std::vector<Amount> bounded;
};

// A schedule's places in memory, its plans for the libraries and its graphs, for some sizes.
// Kernels read the run's own sizes from memory, so a graph serves all that stay within its bounds.
class Layout {
 public:
  // A batch runs call by call at first, which lets the libraries load what they need, and spares
  // one that never runs again the cost of a graph.
  struct BatchState {
    bool has_run = false;
    int failed_captures = 0;
    Handle graph = nullptr;
    std::deque<Owned<Driver>> events;  // Before, between and after the works, if they are timed.
    int64_t mailbox = 0;               // Where its tests' operands arrive.
    std::vector<const Work*> tests;
  };

  // The bounds are `sizes` times `room`. It shares the plans that it can with `earlier`.
  Layout(const Schedule& schedule, const Survey& survey, Workplace& place,
         std::span<const int64_t> sizes, int64_t room, const Layout* earlier);
  ~Layout();
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

  bool HasPlansFor(std::span<const int64_t> sizes) const;
  bool Serves(std::span<const int64_t> sizes) const;

  int64_t BoundOf(Amount amount) const { return amount >= 0 ? amount : room_ * ExactlyOf(amount); }
  int64_t ExactlyOf(Amount amount) const { return ValueOf(amount, sizes_); }
  // Null unless a library does the work.
  const LibraryCall* CallOf(const Work& work) const;
  // The failure, with the work's launch and its sizes.
  Failure Blamed(const Failure& failure, const Work& work) const;

  // The graphs are dropped unless the buffers are where they were. The last is a count of the
  // workplace's reallocations: new memory is not the old, even at the same address.
  void UseBuffers(const std::vector<Address>& addresses);
  Address At(const Range& range) const { return buffers_[range.buffer] + ExactlyOf(range.offset); }
  BatchState& StateOf(const Batch& batch) { return batches_.at(&batch); }

  // The arena has the words, the copier's lists, the feeds, the fetches, the schedule's own
  // tensors, its open buffers and the libraries' workspace.
  int64_t transfers_offset = 0;
  std::vector<int64_t> port_offsets;
  int64_t tensors_offset = 0;
  std::vector<int64_t> open_offsets;
  int64_t workspace_offset = 0;
  int64_t workspace_bytes = 0;
  // The mailboxes start with a word for the host to read.
  int64_t mailbox_bytes = kAlignment;

 private:
  template <typename Description>
  using Plans = std::vector<std::pair<Description, std::shared_ptr<const LibraryCall>>>;

  void PlanCallOf(const Work& work, Workplace& place, const Layout* earlier);
  void DropGraphs();

  const Schedule& schedule_;
  const Survey& survey_;
  std::vector<int64_t> sizes_;
  int64_t room_;
  Plans<Gemm> gemms_;
  Plans<Convolution> convolutions_;
  std::map<const Batch*, BatchState> batches_;
  std::vector<Address> buffers_;
};

}  // namespace sluice::cuda
