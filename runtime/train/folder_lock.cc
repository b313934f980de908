#include "runtime/train/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/diagnostics/error.h"
#include "core/io/output_file.h"

namespace sluice::train {
namespace {

int OpenForWriting(const std::filesystem::path& folder) {
  CreateFolder(folder);
  const int descriptor = access(folder.c_str(), W_OK) == 0
                             ? open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                             : -1;
  if (descriptor < 0) {
    Fail("unwritable-file", "cannot write in `%s`: %s", folder.string(),
         std::generic_category().message(errno));
  }
  return descriptor;
}

}  // namespace

// A file system without locks gives another error, and no protection.
FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(OpenForWriting(folder)), process_(getpid()) {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(descriptor_);
  throw Error(
      Diagnostic{.code = "folder-in-use",
                 .message = "another training is writing to `" + folder.string() + "`",
                 .help = "give each its own folder, or first destroy the `CheckpointFolder` that "
                         "saved there; to train together, start them with Open MPI's `mpirun`"});
}

// A forked child may still have the descriptor.
FolderLock::~FolderLock() {
  if (getpid() == process_) flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

bool FolderLock::Holds(const std::filesystem::path& folder) const {
  struct stat locked = {};
  struct stat named = {};
  return getpid() == process_ && fstat(descriptor_, &locked) == 0 &&
         stat(folder.c_str(), &named) == 0 && locked.st_dev == named.st_dev &&
         locked.st_ino == named.st_ino;
}

void FolderLock::Sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL)
    Fail("unwritable-file", "cannot sync a folder of checkpoints: %s",
         std::generic_category().message(errno));
}

}  // namespace sluice::train
