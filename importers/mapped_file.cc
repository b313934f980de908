#include "importers/mapped_file.h"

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
  address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int reason = errno;
  close(descriptor);
  if (address_ == MAP_FAILED) fail(std::generic_category().message(reason));
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(address_, size_);
}

}  // namespace sluice
