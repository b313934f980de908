// What a file's name says about its format. Sluice reads a file by its content, but people and
// other programs go by the name, so it never writes one format under the name of another.

#pragma once

#include <cstdint>
#include <filesystem>

namespace sluice {

enum class FileFormat : uint8_t {
  kSavedGraph,
  kCheckpoint,
  kNpy,
  kNpz,
  kSharedLibrary,
  kStaticLibrary,
  kObjectFile,
  kHeader,
  kTrace,
  kWebPage,
  kMlir,
  kLlvmIr,
  kAssembly,
};

// Throws if the extension is that of another format. One that stands for no format is fine.
void RequireOutputName(const std::filesystem::path& path, FileFormat format);

// Whether it ends in `.so`, `.a` or `.o`, or in `.so` and a version such as `.1.2`.
bool IsNamedAsLibrary(const std::filesystem::path& path);

}  // namespace sluice
