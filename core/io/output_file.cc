#include "core/io/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/io/files.h"

namespace sluice {
namespace {

constexpr std::string_view kTemporaryPrefix = ".sluice-";
constexpr std::string_view kTemporarySuffix = ".tmp";

// Some file systems cannot sync a folder, and a folder may be writable but not readable.
bool SyncFolderOf(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return errno == EACCES;
  const bool is_synced = fsync(descriptor) == 0 || errno == EINVAL;
  close(descriptor);
  return is_synced;
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat existing = {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) FailWithErrno();
    return;
  }
  // Renaming would get round the file's own permissions.
  if (exists && access(path_.c_str(), W_OK) != 0) FailWithErrno();
  std::error_code error;
  destination_ = std::filesystem::canonical(path_, error);
  if (error) destination_ = path_;

  static std::atomic<int64_t> serial = 0;
  do {
    temporary_ = destination_.parent_path() / absl::StrFormat("%s%d-%d%s", kTemporaryPrefix,
                                                              getpid(), serial++, kTemporarySuffix);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) FailWithErrno();
  lock_ = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  flock(lock_, LOCK_EX);
  if (exists) fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
  if (lock_ >= 0) close(lock_);
}

void OutputFile::Append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailWithErrno();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void OutputFile::Commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) FailWithErrno();
  if (!temporary_.empty() && rename(temporary_.c_str(), destination_.c_str()) != 0) FailWithErrno();
  temporary_.clear();
}

void OutputFile::CommitDurably() {
  if (temporary_.empty()) return Commit();
  if (fsync(descriptor_) != 0) FailWithErrno();
  Commit();
  if (!SyncFolderOf(destination_)) FailWithErrno();
}

void OutputFile::RemoveAbandoned(const std::filesystem::path& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kTemporaryPrefix) || !name.ends_with(kTemporarySuffix)) continue;
    const int descriptor = open(entry->path().c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) continue;
    // An empty one may be so new that its writer has yet to lock it.
    if (lseek(descriptor, 0, SEEK_END) > 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
      unlink(entry->path().c_str());
    close(descriptor);
  }
}

void OutputFile::FailWithErrno() const {
  const std::string reason = std::generic_category().message(errno);
  Fail("unwritable-file", "cannot write `%s`: %s", path_.string(), reason);
}

void CreateFolder(const std::filesystem::path& folder) {
  std::error_code error;
  if (is_directory(folder, error)) return;
  if (folder.has_parent_path() && folder.has_relative_path()) CreateFolder(folder.parent_path());
  create_directory(folder, error);
  if (!error && !SyncFolderOf(folder)) error.assign(errno, std::generic_category());
  if (error)
    Fail("unwritable-file", "cannot make the folder `%s`: %s", folder.string(), error.message());
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents) {
  return CatchErrors([&] {
    OutputFile file(path);
    file.Append(std::as_bytes(std::span(contents)));
    file.Commit();
    return absl::OkStatus();
  });
}

}  // namespace sluice
