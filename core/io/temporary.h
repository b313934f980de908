#pragma once

#include <sys/types.h>

#include <filesystem>

namespace sluice {

// A file or a folder with a name of its own, which is removed unless it is renamed first. Its owner
// holds a lock on it, so one that nobody has locked was left by a process that was killed. Making a
// temporary removes any such that are beside it.
class Temporary {
 public:
  Temporary() = default;
  ~Temporary();
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  // These give false, and leave the reason in `errno`, if they fail. A folder is private.
  bool CreateFile(const std::filesystem::path& parent, mode_t permissions);
  bool CreateFolder(const std::filesystem::path& parent);
  bool RenameTo(const std::filesystem::path& destination);

  const std::filesystem::path& path() const { return path_; }
  // A file's is open for writing.
  int descriptor() const { return descriptor_; }

 private:
  template <typename Open>
  bool Create(const std::filesystem::path& parent, const Open& open_new);

  std::filesystem::path path_;  // Empty when there is nothing to remove.
  int descriptor_ = -1;
  bool is_folder_ = false;
};

}  // namespace sluice
