#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "executor/cuda/gpu.h"
#include "executor/cuda/library_call.h"

namespace sluice::cuda {

// A stream and the memory that its runs work in, one at a time.
struct Workplace {
  // `poll` is called now and then by a thread that waits for its turn, and may throw.
  explicit Workplace(Gpu& gpu, std::function<void()> poll = [] {});
  ~Workplace();
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;

  std::unique_lock<std::timed_mutex> TakeTurn();
  // Makes one of its memories large enough, with room to spare if it `grows` and there is any.
  void Fit(Memory& memory, int64_t bytes, bool grows);

  Gpu& gpu;
  std::function<void()> poll;
  bool uses_graphs;  // Unless `SLUICE_CUDA_GRAPHS` is 0.
  std::timed_mutex mutex;
  Handle stream = nullptr;
  std::optional<Blas> blas;
  std::optional<Dnn> dnn;
  Memory arena;
  // These two are pinned. Feeds and fetches pass through the first, and the second gets what the
  // host has to look at during a run.
  Memory staging;
  Memory mailboxes;
  uint64_t reallocations = 0;  // Of those that graphs refer to.
  std::vector<Memory> tapes;
  // By their place on the host, so that schedules share the weights that they share there.
  std::map<std::pair<const std::byte*, size_t>, std::weak_ptr<const Memory>> constants;
};

}  // namespace sluice::cuda
