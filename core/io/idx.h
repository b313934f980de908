#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace sluice {

// An array in the IDX format of the MNIST files, gzipped or not.
absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path);

// Its element type and sizes, from the header alone.
absl::StatusOr<TensorType> ReadIdxType(const std::filesystem::path& path);

}  // namespace sluice
