#include "tools/cli/outputs.h"

namespace sluice::cli {

absl::Status CheckKeepsModel(const Options& options, const std::string& path) {
  if (std::error_code ignored; !std::filesystem::equivalent(options.model, path, ignored))
    return absl::OkStatus();
  return ToStatus({{.code = "invalid-argument",
                    .message = "the output would replace its own model, `" + path + "`"}});
}

absl::Status CheckOutput(const Options& options, const std::optional<std::string>& path,
                         FileFormat format) {
  if (!path) return absl::OkStatus();
  absl::Status status = CheckKeepsModel(options, *path);
  status.Update(CheckOutputName(*path, format));
  return status;
}

absl::Status CheckOutputsOfRun(const Options& options) {
  const bool is_one_array = options.out && options.out->ends_with(".npy");
  absl::Status status =
      CheckOutput(options, options.out, is_one_array ? FileFormat::kNpy : FileFormat::kNpz);
  status.Update(CheckOutput(options, options.trace, FileFormat::kTrace));
  status.Update(CheckOutput(options, options.save_checkpoint, FileFormat::kCheckpoint));
  return status;
}

}  // namespace sluice::cli
