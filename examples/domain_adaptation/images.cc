#include "examples/domain_adaptation/images.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

namespace example {
namespace {

constexpr int64_t kPixels = kSide * kSide;
constexpr int64_t kLeastImages = 1000;

std::string BigEndian(uint32_t number) {
  std::string bytes;
  for (const unsigned shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

// A gzipped IDX file of bytes: a word for the type and the rank, one for each size, and the
// elements.
absl::StatusOr<std::vector<uint8_t>> ReadIdx(const std::filesystem::path& path,
                                             const sluice::Dims& item) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    return absl::NotFoundError("cannot open " + path.string() +
                               "; install Debian's dataset-fashion-mnist, or give --data");
  }
  std::string contents;
  std::array<char, 1U << 16U> buffer;
  int length = 0;
  while ((length = gzread(file.get(), buffer.data(), buffer.size())) > 0)
    contents.append(buffer.data(), length);

  const int64_t header_size = 4 * (2 + std::ssize(item));
  const int64_t item_size = sluice::ElementCount(item);
  const int64_t count = (std::ssize(contents) - header_size) / item_size;
  std::string header = BigEndian(0x801 + item.size()) + BigEndian(count);
  for (const int64_t size : item) header += BigEndian(size);
  if (length < 0 || count < kLeastImages || !contents.starts_with(header))
    return absl::DataLossError(path.string() + " is damaged, or is not Fashion-MNIST");
  return std::vector<uint8_t>(contents.begin() + header_size,
                              contents.begin() + header_size + (count * item_size));
}

std::string PngChunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return BigEndian(data.size()) + body +
         BigEndian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

}  // namespace

absl::StatusOr<FashionMnist> FashionMnist::Read(const std::filesystem::path& folder,
                                                const std::string& part) {
  auto pixels = ReadIdx(folder / (part + "-images-idx3-ubyte.gz"), {kSide, kSide});
  if (!pixels.ok()) return pixels.status();
  auto labels = ReadIdx(folder / (part + "-labels-idx1-ubyte.gz"), {});
  if (!labels.ok()) return labels.status();
  if (pixels->size() != labels->size() * kPixels)
    return absl::DataLossError("the images and the labels in " + folder.string() +
                               " differ in number");
  FashionMnist data;
  data.pixels_ = *std::move(pixels);
  data.labels_ = *std::move(labels);
  return data;
}

sluice::Tensor FashionMnist::Images(std::span<const int64_t> which, Look look,
                                    std::mt19937& random) const {
  const auto near = [&](float level) {
    return std::uniform_real_distribution<float>(level - 0.15F, level + 0.15F)(random);
  };
  sluice::Tensor images =
      sluice::Tensor::Uninitialized(sluice::kF32, {std::ssize(which), kSide, kSide, kColours});
  auto out = images.mutable_data<float>().begin();
  for (const int64_t image : which) {
    std::array<float, kColours> paper = {0, 0, 0};
    std::array<float, kColours> ink = {1, 1, 1};
    if (look == Look::kRecoloured) {
      paper = {near(0.85), near(0.8), near(0.55)};
      ink = {near(0.15), near(0.15), near(0.45)};
    }
    for (const uint8_t pixel : std::span(pixels_).subspan(image * kPixels, kPixels)) {
      for (int colour = 0; colour < kColours; ++colour)
        *out++ = paper[colour] + ((ink[colour] - paper[colour]) * pixel / 255);
    }
  }
  return images;
}

sluice::Tensor FashionMnist::Labels(std::span<const int64_t> which) const {
  std::vector<int32_t> labels;
  for (const int64_t image : which) labels.push_back(labels_[image]);
  return sluice::Tensor::Vector(labels);
}

absl::Status WritePicture(const std::filesystem::path& path, std::span<const sluice::Tensor> rows,
                          int64_t count) {
  constexpr int64_t kLine = kSide * kColours;
  std::vector<Bytef> lines;
  for (const sluice::Tensor& images : rows) {
    for (int64_t y = 0; y < kSide; ++y) {
      lines.push_back(0);  // No filter.
      for (int64_t image = 0; image < count; ++image) {
        for (const float level : images.data<float>().subspan(((image * kSide) + y) * kLine, kLine))
          lines.push_back(std::lround(255 * std::clamp(level, 0.0F, 1.0F)));
      }
    }
  }
  uLongf size = compressBound(lines.size());
  std::string packed(size, 0);
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, lines.data(), lines.size()) != Z_OK)
    return absl::InternalError("cannot compress the picture");
  packed.resize(size);
  const std::string eight_bit_rgb = {8, 2, 0, 0, 0};
  const std::string header =
      BigEndian(count * kSide) + BigEndian(rows.size() * kSide) + eight_bit_rgb;
  return sluice::WriteFile(path, "\x89PNG\r\n\x1a\n" + PngChunk("IHDR", header) +
                                     PngChunk("IDAT", packed) + PngChunk("IEND", ""));
}

}  // namespace example
