#pragma once

#include <filesystem>

namespace sluice::train {

// Keeps a second training out of a model's folder, for as long as it or its process lives.
class FolderLock {
 public:
  // Makes the folder if need be. Throws `Error` if it cannot be written or is in use.
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace sluice::train
