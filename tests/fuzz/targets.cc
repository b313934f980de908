#include "tests/fuzz/targets.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/match.h"
#include "core/diagnostics/error.h"
#include "core/io/input_file.h"

namespace sluice::fuzz {

absl::Status Target::Try(std::string_view input, const ScratchFolder& folder) const {
  absl::Status status = CatchErrors([&] {
    read(input, folder);
    return absl::OkStatus();
  });
  // A saved graph can hold any diagnostic.
  const bool is_quoted = input.find("internal") != std::string_view::npos;
  if (!is_quoted && absl::StrContains(status.message(), "error[internal]"))
    throw std::logic_error(std::string(status.message()));
  return status;
}

std::vector<Target> AllTargets() {
  std::vector<Target> targets = ModelTargets();
  std::ranges::copy(DataTargets(), std::back_inserter(targets));
  std::ranges::copy(StringTargets(), std::back_inserter(targets));
  return targets;
}

std::string ContentsOf(const std::filesystem::path& path) {
  return std::string(FileContents(path).bytes());
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw Error(Diagnostics(status));
}

}  // namespace sluice::fuzz
