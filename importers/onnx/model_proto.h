#pragma once

#include <filesystem>
#include <string_view>

#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// `path` is where the bytes came from; external data is read from its folder. Both throw `Error`
// for a file that is damaged.
ModelRecord ReadBinaryModel(std::string_view bytes, const std::filesystem::path& path);
// In protobuf's text format.
ModelRecord ReadTextModel(std::string_view text, const std::filesystem::path& path);

}  // namespace sluice::onnx
