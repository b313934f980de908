#include "core/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.h"

namespace sluice {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto fail = [&](const std::string& reason) {
    Fail("unreadable-file", "cannot read `%s`: %s", path.string(), reason);
  };
  std::error_code error;
  const bool is_regular = std::filesystem::is_regular_file(path, error);
  if (!error && !is_regular) fail("it is not a regular file");
  if (!error) size_ = std::filesystem::file_size(path, error);
  if (error) fail(error.message());
  if (size_ == 0) return;

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail(std::generic_category().message(errno));
  void* address =
      mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  const int reason = errno;
  close(descriptor);
  if (address == MAP_FAILED) fail(std::generic_category().message(reason));
  memory_ = {static_cast<std::byte*>(address),
             [size = size_](std::byte* start) { munmap(start, size); }};
}

Tensor MappedFile::TensorAt(size_t offset, DType dtype, Dims dims) const {
  return Tensor::Over({memory_, memory_.get() + offset}, dtype, std::move(dims));
}

}  // namespace sluice
