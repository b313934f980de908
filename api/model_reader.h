// The part of `Load` that picks a reader. It needs neither the compiler nor a session.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/io/input_file.h"
#include "frontend/graph.h"

namespace sluice {

// As in `LoadOptions`, but the checkpoint is TensorFlow's.
struct ReadOptions {
  std::optional<std::filesystem::path> checkpoint;
  std::vector<std::string> tags;
  std::vector<std::filesystem::path> data;
};

// From a file or a SavedModel's folder. It throws `Error`.
Graph ReadModel(const std::filesystem::path& path, const ReadOptions& options = {});
Graph ReadModel(const InputFile& file, const ReadOptions& options = {});

}  // namespace sluice
