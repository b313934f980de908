// Tensors in the safetensors format: the length of a JSON header, the header, and the elements.
//
//   absl::StatusOr<Safetensors> file = ReadSafetensors("model.safetensors");
//   Tensor kernel = file->tensors.at("dense_1/kernel");

#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace sluice {

struct Safetensors {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

absl::StatusOr<Safetensors> ReadSafetensors(const std::filesystem::path& path);

// Replaces the file in one step, and returns once it is on the disk. Names must be UTF-8.
absl::Status WriteSafetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace sluice
