#include "core/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/io/files.h"

namespace sluice {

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
    temporary_ =
        destination_.parent_path() / absl::StrFormat(".sluice-%d-%d.tmp", getpid(), serial++);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) FailWithErrno();
  if (exists) fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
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

void OutputFile::FailWithErrno() const {
  const std::string reason = std::generic_category().message(errno);
  Fail("unwritable-file", "cannot write `%s`: %s", path_.string(), reason);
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
