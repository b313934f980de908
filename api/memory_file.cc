#include "api/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

[[noreturn]] void FailToCopy(int reason) {
  Fail("out-of-memory", "cannot copy the library into memory: %s",
       std::generic_category().message(reason));
}

}  // namespace

MemoryFile::MemoryFile(size_t size)
    : descriptor_(memfd_create("sluice-library", MFD_CLOEXEC)), size_(size) {
  if (descriptor_ < 0) FailToCopy(errno);
  if (size == 0) return;
  // Taking the pages now makes a lack of them an error, and not a signal later.
  void* memory = fallocate(descriptor_, 0, 0, static_cast<off_t>(size)) == 0
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0)
                     : MAP_FAILED;
  if (const int reason = errno; memory == MAP_FAILED) {
    close(descriptor_);
    FailToCopy(reason);
  }
  memory_ = static_cast<char*>(memory);
}

MemoryFile::MemoryFile(std::string_view contents) : MemoryFile(contents.size()) {
  std::ranges::copy(contents, memory_);
}

MemoryFile::MemoryFile(const InputFile& original) : MemoryFile(original.size()) {
  original.Read(0, std::as_writable_bytes(std::span(memory_, size_)));
  // The file keeps the pages. Left in this mapping, they would count twice once it is loaded.
  madvise(memory_, size_, MADV_DONTNEED);
}

MemoryFile::~MemoryFile() {
  if (memory_ != nullptr) munmap(memory_, size_);
  close(descriptor_);
}

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

}  // namespace sluice
