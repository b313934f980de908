// What can be fuzzed: one target for each reader. docs/testing.md says how to run them.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tests/support/scratch.h"

namespace sluice::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  const char* name;
  // It may throw `Error` or `std::bad_alloc`. `folder` is the target's own, from input to input.
  void (*read)(std::string_view input, const ScratchFolder& folder);
  // Sound inputs. They are made from the repository's root.
  Inputs (*seeds)();
  bool is_protobuf = false;

  // Gives the input's diagnostics. Any other outcome is a finding.
  absl::Status Try(std::string_view input, const ScratchFolder& folder) const;
};

std::vector<Target> ModelTargets();
std::vector<Target> DataTargets();
std::vector<Target> StringTargets();
std::vector<Target> AllTargets();

std::string ContentsOf(const std::filesystem::path& path);

void Require(const absl::Status& status);

}  // namespace sluice::fuzz
