#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "core/io/input_file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace sluice {

// A regular file's bytes in order, inflated if it is gzipped. It fails once the file has been
// written into, rather than mix two versions. Its errors leave naming the file to the caller.
class InputStream {
 public:
  // `is_plain` is for a file that is known not to be gzipped, though it may start as one does.
  explicit InputStream(const std::filesystem::path& path, bool is_plain = false);

  // Gives how many bytes it read, which is fewer only at the end.
  size_t Read(std::span<std::byte> bytes);

  // No more than this can be read in all. It keeps a damaged size from being allocated.
  uint64_t size_limit() const { return size_limit_; }
  bool is_compressed() const;

 private:
  size_t ReadFromFile(std::span<std::byte> bytes);

  InputFile source_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;  // Null if it is known to be plain.
  uint64_t offset_ = 0;                                 // In such a file.
  uint64_t size_limit_;
  // Short reads are served from here, so that each need not ask whether the file has changed.
  std::vector<std::byte> buffer_;
  size_t taken_ = 0;
};

}  // namespace sluice
