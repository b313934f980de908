// A session's state in a safetensors file: its variables, among them the optimisers' state, the
// global step and the random state, its iterators' positions and what its queues hold.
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
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/session/session.h"

namespace sluice {

namespace train {
class FolderWriter;
}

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
  // Whether iterators go on from where they were, and queues hold what they held.
  bool positions = true;
  // The key of each variable, for a file whose names are another tool's. It goes before `renames`,
  // and may give an empty key to leave a variable to those.
  std::function<std::string(const std::string& variable)> key_of;
  // Whether floats of another type are converted to their variable's.
  bool cast = false;
  // From names in the model to the order in which the stored axes are taken, as for `Transpose`:
  // {1, 0} for PyTorch's linear layers. It applies to the variables of that rank.
  std::map<std::string, Dims> transposes;
};

struct Restored {
  std::filesystem::path file;
  std::vector<std::string> untouched;  // The variables that were skipped or lacking.
};

// Takes a checkpoint, any other safetensors file, an index of shards, or a folder, of which it
// takes the newest checkpoint that is whole, or else `model.safetensors` or its index. If it fails,
// nothing has changed.
absl::StatusOr<Restored> RestoreCheckpoint(const Session& session,
                                           const std::filesystem::path& path,
                                           const RestoreOptions& options = {});

// Checkpoints numbered by step, of which the last few are kept. From its first save until it and
// its copies are gone, it locks the folder against writers of other sessions.
class CheckpointFolder {
 public:
  explicit CheckpointFolder(std::filesystem::path path, int64_t keep = 5);

  // Makes the folder if need be. The step is by default the value of `GlobalStep`. Checkpoints
  // of later steps move to a subfolder `abandoned-N`. It refuses the folder of another model.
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
  std::shared_ptr<train::FolderWriter> writer_;
};

// Gives every replica the chief's variables, as a mirrored graph needs before its first step.
absl::Status BroadcastVariables(const Session& session);

}  // namespace sluice
