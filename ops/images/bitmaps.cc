// The formats that are a header and then plain pixels.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "absl/strings/ascii.h"
#include "ops/images/formats.h"

namespace sluice::images {
namespace {

template <typename T>
int64_t FieldOfBmp(std::string_view file, size_t offset) {
  if (file.size() < offset + sizeof(T)) FailAsDamaged("BMP", -1, "its header is cut short");
  T field;
  std::memcpy(&field, &file[offset], sizeof(T));
  return field;
}

// The levels of a pixel are its bytes, in the order blue, green, red, alpha.
bool HasPlainPixels(std::string_view file, int64_t bits) {
  constexpr int kUncompressed = 0;
  constexpr int kBitFields = 3;
  const int64_t compression = FieldOfBmp<uint32_t>(file, 30);
  if (compression == kUncompressed) return bits == 8 || bits == 24 || bits == 32;
  return compression == kBitFields && bits == 32 && FieldOfBmp<uint32_t>(file, 54) == 0xff'0000 &&
         FieldOfBmp<uint32_t>(file, 58) == 0xff00 && FieldOfBmp<uint32_t>(file, 62) == 0xff;
}

bool IsGreyScale(std::string_view palette) {
  for (size_t i = 0; i + 3 < palette.size(); i += 4) {
    if (palette[i] != palette[i + 1] || palette[i] != palette[i + 2]) return false;
  }
  return true;
}

// The next number of the header, after white space and comments.
int64_t FieldOfNetpbm(std::string_view& rest) {
  while (!rest.empty() && (absl::ascii_isspace(rest[0]) || rest[0] == '#'))
    rest.remove_prefix(rest[0] == '#' ? std::min(rest.find('\n'), rest.size()) : 1);
  int32_t field = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), field);
  if (error != std::errc() || field < 1 || end == rest.end())
    FailAsDamaged("PGM or PPM", -1, "its header cannot be read");
  rest = {end + 1, rest.end()};
  return field;
}

}  // namespace

Tensor DecodeBmp(std::string_view file) {
  const int64_t start = FieldOfBmp<uint32_t>(file, 10);
  const int64_t palette_start = 14 + FieldOfBmp<uint32_t>(file, 14);
  const int64_t width = FieldOfBmp<int32_t>(file, 18);
  const int64_t upward_height = FieldOfBmp<int32_t>(file, 22);
  const int64_t bits = FieldOfBmp<uint16_t>(file, 28);
  if (!HasPlainPixels(file, bits))
    Fail("unsupported-format", "a BMP must be uncompressed, with 8, 24 or 32 bits to a pixel");
  if (width < 1 || upward_height == 0 || start < palette_start || start > std::ssize(file))
    FailAsDamaged("BMP", -1, "its header makes no sense");
  const std::string_view palette = file.substr(palette_start, start - palette_start);
  const int64_t height = std::abs(upward_height);
  const int64_t channels = bits == 8 && !IsGreyScale(palette) ? 3 : bits / 8;
  CheckSize(kU8, {height, width, channels});
  const int64_t stride = ((width * bits) + 31) / 32 * 4;
  if (const int64_t rows = (std::ssize(file) - start + stride - (width * bits / 8)) / stride;
      rows < height)
    FailAsDamaged("BMP", upward_height > 0 ? height - 1 - rows : rows, "it is cut short");

  Tensor image = NewImage(kU8, {height, width, channels});
  auto next = image.mutable_data<uint8_t>().begin();
  constexpr std::array kOrder = {2, 1, 0, 3};
  for (int64_t row = 0; row < height; ++row) {
    const char* line = &file[start + (stride * (upward_height > 0 ? height - 1 - row : row))];
    for (int64_t x = 0; x < width; ++x) {
      const char* pixel = line + (x * bits / 8);
      if (bits == 8) {
        const size_t entry = size_t{4} * static_cast<uint8_t>(*pixel);
        if (entry + 4 > palette.size()) FailAsDamaged("BMP", row, "a colour is not in its palette");
        pixel = &palette[entry];
      }
      for (int64_t i = 0; i < channels; ++i) *next++ = pixel[kOrder[i]];
    }
  }
  return image;
}

Tensor DecodeNetpbm(std::string_view file) {
  const int64_t channels = file[1] == '5' ? 1 : 3;
  file.remove_prefix(2);
  const int64_t width = FieldOfNetpbm(file);
  const int64_t height = FieldOfNetpbm(file);
  if (const int64_t white = FieldOfNetpbm(file); white != 255)
    Fail("unsupported-format", "a PGM or PPM must have levels up to 255, not %d", white);
  CheckSize(kU8, {height, width, channels});
  if (const int64_t rows = std::ssize(file) / (width * channels); rows < height)
    FailAsDamaged("PGM or PPM", rows, "it is cut short");
  Tensor image = NewImage(kU8, {height, width, channels});
  std::ranges::copy(file.substr(0, image.size()), image.mutable_data<uint8_t>().begin());
  return image;
}

}  // namespace sluice::images
