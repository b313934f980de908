// A session's state in a safetensors file: its variables, among them the optimisers' state, the
// global step and the random state, and its iterators' positions.
//
//   CheckpointFolder checkpoints("model", /*keep=*/3);
//   if (!checkpoints.empty()) RestoreCheckpoint(session, checkpoints.path());
//   ... train ...
//   checkpoints.Save(session);
//
// Other threads may train meanwhile. If the graph is mirrored, every replica must make each call,
// and the chief alone reads and writes the files.

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/session.h"

namespace sluice {

// Replaces the file in one step, and returns once it is on the disk.
absl::Status SaveCheckpoint(const Session& session, const std::filesystem::path& file);

// A name below is that of a variable or of a scope, and covers the optimisers' state for it too.
struct RestoreOptions {
  // Variables that the checkpoint lacks stay as they are. Otherwise they are an error.
  bool partial = false;
  // Names in the model that are not restored, whatever the checkpoint has.
  std::vector<std::string> skip;
  // From names in the checkpoint to names in the model.
  std::map<std::string, std::string> renames;
  // Whether iterators go on from where they were.
  bool positions = true;
};

struct Restored {
  std::filesystem::path file;
  std::vector<std::string> untouched;  // The variables that were skipped or lacking.
};

// Takes a checkpoint, any other safetensors file, or a folder, of which it takes the newest
// checkpoint that is whole. If it fails, nothing has changed.
absl::StatusOr<Restored> RestoreCheckpoint(const Session& session,
                                           const std::filesystem::path& path,
                                           const RestoreOptions& options = {});

// Checkpoints numbered by step, of which the last few are kept.
class CheckpointFolder {
 public:
  explicit CheckpointFolder(std::filesystem::path path, int64_t keep = 5)
      : path_(std::move(path)), keep_(keep) {}

  // Makes the folder if need be. The step is by default the value of `GlobalStep`.
  absl::StatusOr<std::filesystem::path> Save(const Session& session,
                                             std::optional<int64_t> step = std::nullopt) const;

  const std::filesystem::path& path() const { return path_; }
  // Its checkpoints, by step.
  absl::StatusOr<std::map<int64_t, std::filesystem::path>> List() const;
  // Whether it is known to have none.
  bool empty() const;

 private:
  std::filesystem::path path_;
  int64_t keep_;
};

// Gives every replica the chief's variables, as a mirrored graph needs before its first step.
absl::Status BroadcastVariables(const Session& session);

}  // namespace sluice
