#pragma once

#include <filesystem>
#include <map>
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

  // Adds to the bytes that the model's tensors take, and that its files do not hold.
  void CountUnpacked(uint64_t bytes);

 private:
  const MappedFile& Open(const std::string& location);
  std::filesystem::path Resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::filesystem::path, MappedFile> files_;
  std::map<std::string, const MappedFile*> by_location_;
  uint64_t unread_ = 0;  // Of the files' bytes. Tensors take more only if they share some.
  uint64_t unpacked_ = 0;
};

}  // namespace sluice::onnx
