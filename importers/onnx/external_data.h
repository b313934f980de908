#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/io/input_file.h"

namespace sluice::onnx {

// The files beside a model that hold its large tensors. A model is not trusted to name any file
// outside its own folder, whether directly or through a link.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // The tensor that these `location`, `offset` and `length` entries point to.
  Tensor Read(const std::map<std::string, std::string>& entries, DType dtype, const Dims& dims);

  // Adds to the bytes that the model's tensors take, and that its files do not hold.
  void CountUnpacked(uint64_t bytes);

 private:
  const InputFile& Open(const std::string& location);
  std::filesystem::path Resolve(const std::string& location) const;

  std::filesystem::path model_;
  // Only the latest is kept open, as a model may have a file for each tensor.
  std::unique_ptr<InputFile> file_;
  std::string location_;
  std::set<std::filesystem::path> seen_;
  uint64_t unread_ = 0;  // Of the files' bytes. Tensors take more only if they share some.
  uint64_t unpacked_ = 0;
};

}  // namespace sluice::onnx
