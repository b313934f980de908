// The .npy format, for files of their own and for the members of an archive.

#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/diagnostics/error.h"
#include "core/tensor.h"

namespace sluice {

// Fills the span with the next bytes, or throws.
using ReadBytes = absl::FunctionRef<void(std::span<std::byte>)>;

// Reads an array from a source of `size` bytes, and never allocates much more than that.
Tensor DecodeNpy(ReadBytes read, uint64_t size);

// A file is the prefix and then the bytes of the elements.
struct EncodedNpy {
  std::string prefix;
  Tensor elements;
};
// NumPy has no bf16, which is written as the f32 of the same value. Strings get its type `S`.
EncodedNpy EncodeNpy(const Tensor& tensor);

// Throws unless `path` is a regular file.
uint64_t SizeOfFile(const std::filesystem::path& path);

}  // namespace sluice
