// The front door of ahead-of-time compilation. No LLVM or MLIR header is needed to use it.

#pragma once

#include <string>
#include <string_view>

#include "compiler/aot/description.h"
#include "compiler/aot/request.h"

namespace sluice::aot {

struct Library {
  LibraryDescription description;
  std::string bytes;
};

Library BuildLibrary(const LibraryRequest& request);

// Whether a file starts as an ELF file or an archive does.
bool LooksNative(std::string_view bytes);
// It needs no more of a file's start than this.
inline constexpr size_t kMagicBytes = 8;

// A library as it lies in a file of any kind. None of its code is run.
struct LibraryView {
  LibraryDescription description;
  std::string_view code;  // The shared library, or the object file.
  bool is_shared = false;
};
LibraryView ReadLibrary(std::string_view bytes, const std::string& file);

}  // namespace sluice::aot
