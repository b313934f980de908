// Tensors in NumPy's file formats.
//
//   absl::StatusOr<Tensor> image = ReadNpy("image.npy");
//   absl::Status written = WriteNpz("out.npz", {{"logits", logits}});
//
// The readers take either byte order, C or Fortran order, and compressed archives. A writer
// replaces its file in one step, so a failure leaves whatever was there before, and the file is on
// the disk when it returns.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor.h"

namespace sluice {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path);
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

// In the order of the archive. Names must differ.
absl::StatusOr<std::vector<NamedTensor>> ReadNpz(const std::filesystem::path& path);
absl::Status WriteNpz(const std::filesystem::path& path, absl::Span<const NamedTensor> tensors);

// Any other output, such as the text of `Session::Emit`.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents);

}  // namespace sluice
