// Tells from a model's content which reader it needs, or else what it is instead.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace sluice {

enum class ModelKind : uint8_t { kGraphDef, kMetaGraphDef, kSavedModel, kOnnx };

struct ModelFormat {
  ModelKind kind;
  bool is_text = false;
};

// Throws an `Error` that names `path` and says what the file is, unless there is a reader for it.
ModelFormat IdentifyModel(std::string_view bytes, const std::filesystem::path& path);

// The file that holds the model: `path` itself, or the one in a SavedModel's folder.
std::filesystem::path ModelFileOf(const std::filesystem::path& path);

// Whether it ends like a checkpoint's index, or a checkpoint of TensorFlow's first format.
bool IsSortedTable(std::string_view bytes);

}  // namespace sluice
