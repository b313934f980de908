#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/io/mapped_file.h"

namespace sluice::onnx {

// The files beside a model that hold its large tensors. A model is not trusted to name any file
// outside its own folder, whether directly or through a link.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // The bytes that these `location`, `offset` and `length` entries point to, which must be `size`.
  std::string_view Read(const std::map<std::string, std::string>& entries, size_t size);

 private:
  std::filesystem::path Resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::string, std::unique_ptr<MappedFile>> files_;  // By location.
};

}  // namespace sluice::onnx
