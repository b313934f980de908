#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <algorithm>
#include "core/cuda/communicator.h"
#include "core/cuda/gpu.h"
#include "core/cuda/library_call.h"

namespace sluice::cuda {

using Bytes = std::span<const std::byte>;

// What a run asks of the program that it is part of. Any of these may throw, which ends the run.
class Listener {
 public:
  virtual ~Listener() = default;

  // It must throw.
  virtual void FailCheck(int64_t check, std::span<const Bytes> operands) = 0;
  virtual void PrintLine(int64_t line, std::span<const Bytes> operands) = 0;
  // Between the iterations of a loop.
  virtual void Poll() = 0;
  // Before an all-reduce. Gives null if there are no other replicas.
  virtual const Communicator* Meet(int64_t exchange) = 0;
  // For feeds and fetches, which may be large enough to share among threads.
  virtual void CopyOnHost(std::byte* to, Bytes from) { std::ranges::copy(from, to); }

  // A run that is timed makes its launches one by one.
  virtual bool is_timed() const { return false; }
  virtual void LaunchDone(int64_t launch, double seconds) {}
};

// A stream and the memory that its runs work in, one at a time.
struct Workplace {
  // `poll` is called now and then by a thread that waits for its turn, and may throw.
  explicit Workplace(Gpu& gpu, std::function<void()> poll = [] {});
  ~Workplace();
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;

  std::unique_lock<std::timed_mutex> TakeTurn();

  Gpu& gpu;
  std::function<void()> poll;
  std::timed_mutex mutex;
  Handle stream = nullptr;
  std::optional<Blas> blas;
  std::optional<Dnn> dnn;
  Memory arena;
  Memory staging;
  uint64_t reallocations = 0;  // Of those two.
  std::vector<Memory> tapes;
  // By their place on the host, so that schedules share the weights that they share there.
  std::map<std::pair<const std::byte*, size_t>, std::weak_ptr<const Memory>> constants;
};

// A schedule that is ready to run. Safe to use from several threads.
class Executable {
 public:
  // The constants must outlive it. So many threads have the driver compile the kernels.
  Executable(std::shared_ptr<Workplace> place, Schedule schedule, std::span<const Bytes> constants,
             int threads);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Makes room for a run.
  void Reserve();
  // There is an address for each of the schedule's ports: the host's for one that is fed or
  // fetched. All is done when it returns or throws.
  void Run(std::span<void* const> ports, Listener& listener);

 private:
  class Runner;

  // A batch runs call by call at first, which lets the libraries load what they need, and spares
  // one that never runs again the cost of a graph.
  struct BatchState {
    bool has_run = false;
    Handle graph = nullptr;
    int64_t mailbox = 0;  // Where in the staging memory its tests' operands arrive.
    std::vector<const Work*> tests;
  };

  void LoadModules(int threads);
  void LoadConstants(std::span<const Bytes> constants);
  void PlanLibraryCalls();
  void LayOut();
  void Survey(const std::vector<Step>& steps);
  void MakeRoom();
  void DropGraphs();
  const LibraryCall* CallOf(const Work& work) const;

  std::shared_ptr<Workplace> place_;
  Schedule schedule_;
  std::vector<std::shared_ptr<const Module>> modules_;
  std::vector<std::shared_ptr<const Memory>> constants_;
  std::vector<Address> constant_addresses_;
  std::vector<std::unique_ptr<LibraryCall>> gemms_;
  std::vector<std::unique_ptr<LibraryCall>> convolutions_;

  // The arena has the feeds, the fetches, the schedule's own tensors and the libraries' workspace.
  // The staging memory has the same feeds and fetches, a word for the host to read, and mailboxes.
  std::vector<int64_t> port_offsets_;
  int64_t feeds_end_ = 0;
  int64_t fetches_end_ = 0;
  int64_t workspace_bytes_ = 0;
  int64_t staging_bytes_ = 0;

  std::map<const Batch*, BatchState> batches_;
  // The addresses that the graphs were captured with, and those of this run.
  std::vector<Address> captured_;
  std::vector<Address> buffers_;
  std::vector<const BatchState*> unsettled_;
};

constexpr int64_t Aligned(int64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace sluice::cuda
