#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

struct gzFile_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace sluice {

// A regular file's bytes in order, inflated if it is gzipped. Its errors give only a reason, and
// leave naming the file to the caller.
class InputStream {
 public:
  explicit InputStream(const std::filesystem::path& path);

  // Gives how many bytes it read, which is fewer only at the end.
  size_t Read(std::span<std::byte> bytes);

  // No more than this can be read in all. It keeps a damaged size from being allocated.
  uint64_t size_limit() const { return size_limit_; }
  bool is_compressed() const;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t size_limit_;
};

}  // namespace sluice
