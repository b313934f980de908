// Files are read, and never mapped. A mapping would show what another program later writes into the
// file, and raise SIGBUS once the file is truncated.

#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/tensor.h"

namespace sluice {

// A regular file that is open for reading. Renaming another over it does not disturb it; if it is
// written into, the next read fails. Throws `Error`, with a message that names the file.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  // Bytes that stand for a file, and outlive this. They have no descriptor.
  InputFile(std::filesystem::path name, std::string_view contents)
      : path_(std::move(name)), size_(contents.size()), contents_(contents) {}
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }

  // The caller has checked that these bytes lie within the file.
  void Read(uint64_t offset, std::span<std::byte> bytes) const;
  Tensor ReadTensor(uint64_t offset, DType dtype, Dims dims) const;
  // The first bytes, or all of a shorter file.
  std::string Start(size_t count) const;

  // For code that reads the file by other means, which calls `RequireUnchanged` afterwards.
  int descriptor() const { return descriptor_; }
  void RequireUnchanged() const;

 private:
  [[noreturn]] void Refuse(const std::string& reason) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  std::timespec modified_ = {};
  std::string_view contents_;
};

// All of a file, in memory that is aligned as a tensor's is.
class FileContents {
 public:
  explicit FileContents(const InputFile& file);
  explicit FileContents(const std::filesystem::path& path) : FileContents(InputFile(path)) {}

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(bytes_.bytes().data()), bytes_.bytes().size()};
  }

 private:
  Tensor bytes_;
};

}  // namespace sluice
