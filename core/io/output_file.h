#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "core/io/temporary.h"

namespace sluice {

// A file that appears whole or not at all: the bytes go to a temporary file beside it, which
// `Commit` renames. A device or a pipe cannot be replaced, and is written directly. Throws `Error`.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Append(std::span<const std::byte> bytes);
  // The file and its name are on the disk when it returns.
  void Commit();

 private:
  [[noreturn]] void FailWithErrno() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;  // `path_` with its links followed.
  Temporary temporary_;
  int device_ = -1;  // Open in place of the temporary file.
};

// Makes a folder and those above it, durably. Throws `Error`.
void CreateFolder(const std::filesystem::path& folder);

}  // namespace sluice
