#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace sluice::interop {

// What an ONNX model says of itself. None of it affects a run, so its graph does not keep it.
struct OnnxMetadata {
  std::string producer_name;
  std::string domain;
  int64_t version = 0;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> properties;
};

// These take a model that has been loaded, and give empty fields unless it is binary ONNX. They
// step over the nodes and weights without reading them. They throw `Error`.
OnnxMetadata ReadOnnxMetadata(const std::filesystem::path& path);
OnnxMetadata ParseOnnxMetadata(std::string_view model);

}  // namespace sluice::interop
