#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "core/collectives/replica.h"
#include "core/diagnostics/error.h"
#include "core/io/checkpoint_file.h"

namespace sluice::train {

// A status on its way out. One that a hook returned comes back to its author as it was.
class StatusError : public Error {
 public:
  explicit StatusError(const absl::Status& status) : Error(Diagnostics(status)), status_(status) {}
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw StatusError(status);
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

// The processes that work on something together: all the replicas, or just this one. Each member
// makes the same calls, and all but `InStep` throw `Error`.
class Team {
 public:
  static Team OfAllReplicas() { return Team(ThisReplica()); }
  static Team Alone() { return Team({}); }

  int rank() const { return self_.rank; }
  int size() const { return self_.count; }
  bool is_chief() const { return self_.is_chief(); }

  // Runs `body`. If it throws in one member, it fails in all, and none is left waiting.
  absl::Status InStep(const std::function<void()>& body) const;

  void Sum(std::string_view what, std::span<int64_t> numbers) const;
  void Sum(std::string_view what, std::span<double> numbers) const;
  // These give each member what the member of rank `root` passed.
  std::string From(int root, std::string_view what, std::string text) const;
  CheckpointEntries From(int root, std::string_view what, CheckpointEntries entries) const;

  // This member's share of the processors that it may use, which others may be using too.
  int FairThreads() const;

 private:
  explicit Team(Replica self) : self_(self) {}

  void Meet() const;

  Replica self_;
};

}  // namespace sluice::train
