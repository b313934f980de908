#pragma once

#include <sys/types.h>

#include <filesystem>

namespace sluice::train {

// Keeps a second writer out of a model's folder, for as long as it or its process lives.
class FolderLock {
 public:
  // Makes the folder if need be. Throws `Error` if it cannot be written or is in use.
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  // Whether `folder` is the one that is locked, and by this process rather than its parent.
  bool Holds(const std::filesystem::path& folder) const;
  // Returns once the folder's list of names is on the disk, if its file system can promise that.
  void Sync() const;

 private:
  int descriptor_;
  pid_t process_;
};

}  // namespace sluice::train
