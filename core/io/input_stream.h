#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/io/input_file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace sluice {

// A regular file's bytes in order. It fails once the file has been written into, rather than mix
// two versions. Its errors leave naming the file to the caller.
class InputStream {
 public:
  // It is inflated if its name ends in ".gz", or if it `is_gzipped` all the same.
  explicit InputStream(const std::filesystem::path& path, bool is_gzipped = false);

  // Gives how many bytes it read, which is fewer only at the end.
  size_t Read(std::span<std::byte> bytes);

  // No more than this can be read in all. It keeps a damaged size from being allocated.
  uint64_t size_limit() const { return size_limit_; }
  bool is_compressed() const;

 private:
  size_t ReadFromFile(std::span<std::byte> bytes);

  InputFile source_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;  // Null if it is plain.
  uint64_t offset_ = 0;                                 // In such a file.
  uint64_t size_limit_;
  // Short reads are served from here, so that each need not ask whether the file has changed.
  std::vector<std::byte> buffer_;
  size_t taken_ = 0;
};

// For a file that cannot be read: fails with a better message if it starts as gzip does.
void BlameGzip(std::string_view start);

}  // namespace sluice
