// Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, and its
// recoloured copy.

#pragma once

#include <cstdint>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sluice/sluice.h"

namespace example {

inline constexpr int64_t kSide = 28;
inline constexpr int64_t kColours = 3;

enum class Look : uint8_t {
  kOriginal,    // Light grey on black.
  kRecoloured,  // Some dark blue on some pale yellow, drawn anew for each image.
};

class FashionMnist {
 public:
  // `part` is "train" or "t10k".
  static absl::StatusOr<FashionMnist> Read(const std::filesystem::path& folder,
                                           const std::string& part);

  int64_t size() const { return std::ssize(labels_); }
  // f32[count, 28, 28, 3], from 0 to 1.
  sluice::Tensor Images(std::span<const int64_t> which, Look look, std::mt19937& random) const;
  sluice::Tensor Labels(std::span<const int64_t> which) const;

 private:
  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> labels_;
};

// A PNG with a row for each of `rows`, showing its first so many images.
absl::Status WritePicture(const std::filesystem::path& path, std::span<const sluice::Tensor> rows,
                          int64_t count);

}  // namespace example
