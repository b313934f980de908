// Checks on the files that a command will write, made before it starts its work.

#pragma once

#include <optional>
#include <string>

#include "core/io/file_names.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// Fails if `path` is the model itself.
absl::Status CheckKeepsModel(const Options& options, const std::string& path);

// That too, and fails if the name is of another format.
absl::Status CheckOutput(const Options& options, const std::optional<std::string>& path,
                         FileFormat format);

// Of `--out`, `--trace` and `--save-checkpoint`.
absl::Status CheckOutputsOfRun(const Options& options);

}  // namespace sluice::cli
