#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "executor/cuda/driver.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// The GPUs of all the replicas, through NCCL.
class Communicator {
 public:
  // Overwrites the bytes with those of rank 0.
  using Broadcast = std::function<void(std::span<std::byte>)>;

  // All the replicas must make theirs at the same time.
  Communicator(int rank, int count, const Broadcast& broadcast);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Of f32, f64 or i64.
  void EnqueueSum(Element element, int64_t bytes, Address own, Address sum, Handle stream) const;
  // Waits for a stream that has sums on it. If NCCL reports an error, a replica does not take part
  // for a long time, or `poll` throws, the sums are given up, and so are all later ones.
  void Await(Handle stream, const std::function<void()>& poll) const;

 private:
  void RequireAlive() const;

  mutable std::atomic<Handle> handle_ = nullptr;  // Null once it has been given up.
};

}  // namespace sluice::cuda
