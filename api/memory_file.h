#pragma once

#include <string>
#include <string_view>

#include "core/io/input_file.h"

namespace sluice {

// A file that exists only in this process's memory, for `dlopen`, which maps what it is given.
// Throws `Error`.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents);
  explicit MemoryFile(const InputFile& original);
  ~MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  std::string path() const;
  std::string_view bytes() const { return {memory_, size_}; }

 private:
  explicit MemoryFile(size_t size);

  int descriptor_;
  size_t size_;
  char* memory_ = nullptr;
};

}  // namespace sluice
