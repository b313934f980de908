#include "core/io/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <random>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".sluice-";
constexpr std::string_view kSuffix = ".tmp";

// It is random, because processes in two containers may share a folder and have the same id.
std::string NewName() {
  std::random_device random;
  return absl::StrFormat("%s%d-%d%s", kPrefix, random(), random(), kSuffix);
}

bool IsNameOfTemporary(std::string_view name) {
  if (!name.starts_with(kPrefix)) return false;
  const size_t end = name.find_first_not_of("0123456789-", kPrefix.size());
  return end != std::string_view::npos && name.substr(end) == kSuffix;
}

// Listing a folder for each of many files that are written to it would take quadratic time. So a
// large one is listed for a process's first temporary, and then ever less often as it grows.
bool IsTimeToList(const fs::path& folder) {
  constexpr int64_t kBytesPerListing = 64 << 10;
  static std::atomic<int64_t> count = 0;
  struct stat status = {};
  return stat(folder.c_str(), &status) == 0 &&
         count++ % (1 + (status.st_size / kBytesPerListing)) == 0;
}

// Only the files directly in it, as a temporary folder has nothing else.
void RemoveFolder(const fs::path& folder) {
  if (DIR* entries = opendir(folder.c_str())) {
    while (const dirent* entry = readdir(entries)) unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
  }
  rmdir(folder.c_str());
}

void RemoveUnlessLocked(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat status = {};
  if (fstat(descriptor, &status) == 0 && flock(descriptor, LOCK_SH | LOCK_NB) == 0) {
    if (S_ISREG(status.st_mode)) unlink(path.c_str());
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid()) RemoveFolder(path);
  }
  close(descriptor);
}

void RemoveAbandoned(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  if (!entries) return;
  while (const dirent* entry = readdir(entries.get())) {
    if (IsNameOfTemporary(entry->d_name)) RemoveUnlessLocked(folder / entry->d_name);
  }
}

}  // namespace

Temporary::~Temporary() {
  if (!path_.empty() && is_folder_) RemoveFolder(path_);
  if (!path_.empty() && !is_folder_) unlink(path_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

template <typename Open>
bool Temporary::Create(const fs::path& parent, const Open& open_new) {
  const fs::path folder = parent.empty() ? "." : parent;
  if (IsTimeToList(folder)) RemoveAbandoned(folder);
  while (true) {
    fs::path path = folder / NewName();
    const int descriptor = open_new(path.c_str());
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return false;
    // Where there are no locks, nobody can take this for abandoned either.
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue;
    // Until it was locked, another process could.
    if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) {
      path_ = std::move(path);
      descriptor_ = descriptor;
      return true;
    }
    close(descriptor);
  }
}

bool Temporary::CreateFile(const fs::path& parent, mode_t permissions) {
  return Create(parent, [&](const char* path) {
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  });
}

bool Temporary::CreateFolder(const fs::path& parent) {
  is_folder_ = true;
  return Create(parent, [](const char* path) {
    while (mkdir(path, S_IRWXU) == 0) {
      const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      if (descriptor >= 0 || errno != ENOENT) return descriptor;
    }
    return -1;
  });
}

bool Temporary::RenameTo(const fs::path& destination) {
  if (rename(path_.c_str(), destination.c_str()) != 0) return false;
  path_.clear();
  return true;
}

}  // namespace sluice
