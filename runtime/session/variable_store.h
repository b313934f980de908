#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <span>

#include <optional>
#include <string>
#include "core/concurrency/fair_mutex.h"
#include "executor/gpu_executor.h"
#include "executor/program.h"

namespace sluice {

struct Node;

// A variable's value in one session. It may share its memory, with its initial value or a snapshot,
// until it is written. On a GPU it stays there, and is copied only when the host reads or writes
// it.
class VariableState {
 public:
  bool has_value() const { return has_value_; }
  // It moves with every write.
  uint64_t version() const { return version_; }

  Tensor Get();
  void Set(Tensor value);
  // Does nothing if it has a value.
  void Initialize(Tensor value);
  // Gives it memory but no value, for a run that will write it.
  void Allocate(const TensorType& type);

  // Gives it memory of its own now, so that a write will allocate nothing.
  void Unshare();

  // For a run, which holds its `VariableLocks`.
  Tensor Copy() const;
  Tensor Share() const;
  // As a tensor of its own on the GPU.
  Tensor CopyOn(const GpuExecutor& gpu);
  int64_t size() const { return value_.size(); }
  std::span<const std::byte> bytes() const {
    if (is_host_stale_) Download();
    return value_.bytes();
  }
  void Replace(Tensor value);
  void Overwrite(std::span<const std::byte> bytes);
  // With a value that may be on the GPU, which the host then does not see.
  void Overwrite(const Tensor& value, const GpuExecutor* gpu);
  void* Address(bool will_write);
  void* AddressOn(const GpuExecutor& gpu, bool will_write);
  void MarkWritten() { has_value_ = true; }

 private:
  friend class VariableLocks;

  void Download() const;

  FairMutex mutex_;
  mutable Tensor value_;
  mutable std::mutex copying_;  // Readers bring either copy up to date.
  std::optional<GpuBuffer> on_gpu_;
  mutable std::atomic<bool> is_host_stale_ = false;
  bool is_gpu_stale_ = true;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<bool> has_value_ = false;
};

class VariableStore {
 public:
  // It stays where it is for the life of the store.
  VariableState& StateOf(const Node& variable);

  // Why the last run that was to give a variable its first value did not; empty if there was none.
  std::string FailureOf(const Node& variable);
  void NoteFailure(const Node& variable, std::string why);

 private:
  std::mutex mutex_;
  std::map<const Node*, VariableState> states_;
  std::map<const Node*, std::string> failures_;
};

// Holds a run's variables, as a reader or a writer of each. Every plan lists them in order of
// definition, so runs cannot deadlock. An interruption ends the wait for them.
class VariableLocks {
 public:
  VariableLocks(std::span<VariableState* const> states, std::span<const Program::Variable> uses);
  ~VariableLocks();
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;

 private:
  void Release(size_t count) const;

  std::span<VariableState* const> states_;
  std::span<const Program::Variable> uses_;
};

}  // namespace sluice
