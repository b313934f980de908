#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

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
  void Commit();
  // The same, and the file and its name are on the disk when it returns.
  void CommitDurably();

  // Removes the temporary files that killed writers have left in a folder.
  static void RemoveAbandoned(const std::filesystem::path& folder);

 private:
  [[noreturn]] void FailWithErrno() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;  // `path_` with its links followed.
  std::filesystem::path temporary_;    // Empty when there is nothing to rename or remove.
  int descriptor_ = -1;
  int lock_ = -1;  // On the temporary file, to show that its writer is alive.
};

// Makes a folder and those above it, durably. Throws `Error`.
void CreateFolder(const std::filesystem::path& folder);

}  // namespace sluice
