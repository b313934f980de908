// Sluice's checkpoints on the disk: safetensors files with a version and checksums, and folders of
// them. docs/checkpoints.md gives the format. These functions throw `Error`.

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "core/diagnostics/diagnostic.h"
#include "core/io/checkpoint_fit.h"
#include "core/tensor.h"

namespace sluice {

using CheckpointEntries = std::map<std::string, Tensor>;

struct CheckpointFile {
  std::filesystem::path path;
  CheckpointEntries entries;
  std::map<std::string, StoredTensor> foreign;  // Those of types that Sluice lacks.
};

void WriteCheckpointFile(const std::filesystem::path& path, CheckpointEntries entries);

// Reads any safetensors file or index of shards, or a folder's newest whole checkpoint or its
// model. `warn` is told of the damaged ones that are passed over.
CheckpointFile ReadCheckpointFile(const std::filesystem::path& path,
                                  const std::function<void(const Diagnostic&)>& warn);

// Whether that is the function for `path`, which may also be a checkpoint of TensorFlow's.
bool IsSafetensorsCheckpoint(const std::filesystem::path& path);

std::filesystem::path CheckpointPath(const std::filesystem::path& folder, int64_t step);

// By step. A folder that does not exist has none.
std::map<int64_t, std::filesystem::path> CheckpointsIn(const std::filesystem::path& folder);

// Adds a checkpoint to a folder. Then, of those up to `step`, removes all but the last `keep`.
std::filesystem::path AddCheckpoint(const std::filesystem::path& folder, int64_t step, int64_t keep,
                                    CheckpointEntries entries);

}  // namespace sluice
