#pragma once

#include <filesystem>
#include <string_view>

namespace sluice {

// A file's bytes, read-only. Mapping it spares a model's weights one copy.
class MappedFile {
 public:
  // Throws `Error` unless `path` is a regular file that can be read.
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace sluice
