#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

#include "core/tensor.h"

namespace sluice {

// A file's bytes. Mapping it spares a model's weights one copy. Copies share the mapping.
class MappedFile {
 public:
  // Throws `Error` unless `path` is a regular file that can be read.
  explicit MappedFile(const std::filesystem::path& path);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(memory_.get()), size_}; }

  // The tensor that lies at an offset, a multiple of 64, within the file. It keeps the file mapped,
  // and writing to it never changes the file.
  Tensor TensorAt(size_t offset, DType dtype, Dims dims) const;

 private:
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
};

}  // namespace sluice
