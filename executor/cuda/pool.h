#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "executor/cuda/gpu.h"

namespace sluice::cuda {

// Memory for tensors that come and go with each run. The driver takes far longer to allocate and to
// free than a small run does, so blocks are kept when they are let go. Safe to use from several
// threads, and its blocks may outlive it.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  Pool(Gpu& gpu, Memory::Place place) : gpu_(gpu), place_(place) {}

  // At least so many bytes.
  std::shared_ptr<Memory> Take(int64_t bytes);
  int64_t lent_bytes();

 private:
  void Return(std::list<Memory>& block);

  Gpu& gpu_;
  Memory::Place place_;
  std::mutex mutex_;
  std::list<Memory> idle_;  // The latest first.
  int64_t idle_bytes_ = 0;
  int64_t lent_bytes_ = 0;
};

}  // namespace sluice::cuda
