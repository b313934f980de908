#include "core/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/diagnostics/error.h"
#include "core/io/files.h"

namespace sluice {
namespace {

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
    device_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (device_ < 0) FailWithErrno();
    return;
  }
  // Renaming would get round the file's own permissions.
  if (exists && access(path_.c_str(), W_OK) != 0) FailWithErrno();
  std::error_code error;
  destination_ = std::filesystem::canonical(path_, error);
  if (error) destination_ = path_;

  const mode_t permissions = exists ? existing.st_mode & ACCESSPERMS : DEFFILEMODE;
  if (!temporary_.CreateFile(destination_.parent_path(), permissions)) FailWithErrno();
  if (exists) fchmod(temporary_.descriptor(), permissions);  // The umask may have taken some.
}

OutputFile::~OutputFile() {
  if (device_ >= 0) close(device_);
}

void OutputFile::Append(std::span<const std::byte> bytes) {
  const int descriptor = device_ >= 0 ? device_ : temporary_.descriptor();
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailWithErrno();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void OutputFile::Commit() {
  const bool is_done = device_ >= 0
                           ? close(std::exchange(device_, -1)) == 0
                           : fsync(temporary_.descriptor()) == 0 &&
                                 temporary_.RenameTo(destination_) && SyncFolderOf(destination_);
  if (!is_done) FailWithErrno();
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
  });
}

}  // namespace sluice
