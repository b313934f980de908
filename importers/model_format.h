// Tells from a model's content which reader it needs, or else what it is instead.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace sluice {

enum class ModelFormat : uint8_t { kBinaryGraphDef, kTextGraphDef, kBinaryOnnx, kTextOnnx };

// Throws an `Error` that names `path` and says what the file is, unless there is a reader for it.
ModelFormat IdentifyModel(std::string_view bytes, const std::filesystem::path& path);

// The same for a folder, of which no kind has a reader.
[[noreturn]] void RefuseFolder(const std::filesystem::path& path);

}  // namespace sluice
