// Checks on the files that a command will write, made before it starts its work.

#pragma once

#include <optional>
#include <string>

#include "core/io/file_names.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// Throws if `path` is the model itself.
void CheckKeepsModel(const Options& options, const std::string& path);

// That too, and throws if the name is of another format.
void CheckOutput(const Options& options, const std::optional<std::string>& path, FileFormat format);

// Of `--out`, `--trace` and `--save-checkpoint`.
void CheckOutputsOfRun(const Options& options);

}  // namespace sluice::cli
