#include "core/io/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/diagnostics/error.h"

namespace sluice {

// Without O_NONBLOCK, opening a pipe would wait for its writer.
InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0) Refuse(std::generic_category().message(errno));
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    Refuse("it is not a regular file");
  }
  size_ = status.st_size;
  modified_ = status.st_mtim;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void InputFile::Read(uint64_t offset, std::span<std::byte> bytes) const {
  if (descriptor_ < 0) {
    contents_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) Refuse(std::generic_category().message(errno));
    if (count == 0) {
      RequireUnchanged();
      Refuse("it gave fewer bytes than its size");
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
  RequireUnchanged();
}

Tensor InputFile::ReadTensor(uint64_t offset, DType dtype, Dims dims) const {
  Tensor tensor = Tensor::Uninitialized(dtype, std::move(dims));
  Read(offset, tensor.mutable_bytes());
  return tensor;
}

std::string InputFile::Start(size_t count) const {
  std::string start(std::min<uint64_t>(count, size_), '\0');
  Read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

void InputFile::RequireUnchanged() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) Refuse(std::generic_category().message(errno));
  if (std::cmp_equal(status.st_size, size_) && status.st_mtim.tv_sec == modified_.tv_sec &&
      status.st_mtim.tv_nsec == modified_.tv_nsec)
    return;
  throw Error(Diagnostic{
      .code = "unreadable-file",
      .message = "cannot read `" + path_.string() + "`: it was changed while it was being read",
      .help = "write the new version under another name, and then rename it, as `mv` does"});
}

void InputFile::Refuse(const std::string& reason) const {
  Fail("unreadable-file", "cannot read `%s`: %s", path_.string(), reason);
}

FileContents::FileContents(const InputFile& file)
    : bytes_(file.ReadTensor(0, kU8, {static_cast<int64_t>(file.size())})) {}

}  // namespace sluice
