#include "tools/cli/outputs.h"

namespace sluice::cli {

void CheckKeepsModel(const Options& options, const std::string& path) {
  if (std::error_code ignored; std::filesystem::equivalent(options.model, path, ignored))
    Fail("invalid-argument", "the output would replace its own model, `%s`", path);
}

void CheckOutput(const Options& options, const std::optional<std::string>& path,
                 FileFormat format) {
  if (!path) return;
  CheckKeepsModel(options, *path);
  RequireOutputName(*path, format);
}

void CheckOutputsOfRun(const Options& options) {
  const bool is_one_array = options.out && options.out->ends_with(".npy");
  CheckOutput(options, options.out, is_one_array ? FileFormat::kNpy : FileFormat::kNpz);
  CheckOutput(options, options.trace, FileFormat::kTrace);
  CheckOutput(options, options.save_checkpoint, FileFormat::kCheckpoint);
}

}  // namespace sluice::cli
