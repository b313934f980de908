#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "core/io/checkpoint_file.h"
#include "runtime/session/session.h"

namespace sluice::train {

// Adds checkpoints to a folder, so that the one saved last is its newest, and so that rotation
// removes nothing but earlier steps of the same model. Its methods throw `Error`.
class FolderWriter {
 public:
  explicit FolderWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Keeps other writers out for as long as this one lives, except those that save the same session.
  void Lock(const Session& session);

  // It takes the lock. `entries` are those of `session`.
  void Add(const Session& session, int64_t step, int64_t keep, CheckpointEntries entries);

  // Threads that share a writer hold this from their snapshot until `Add` returns, so that their
  // checkpoints arrive in order.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Claim;

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::shared_ptr<Claim> claim_;
};

}  // namespace sluice::train
