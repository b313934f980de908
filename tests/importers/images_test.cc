// Image files that are damaged or too large. The pixels of sound ones are held against TensorFlow's
// in recorded_models_test.cc.

#include <zlib.h>

#include <algorithm>

#include "core/diagnostics/error.h"
#include "ops/images/decoding.h"
#include "tests/importers/image_files.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

using namespace std::string_literals;

absl::StatusOr<Tensor> Decode(std::string_view file, const ImageOptions& options = {}) {
  return CatchErrors([&] { return DecodeFrames(file, options); });
}

std::string FileStarting(std::string_view start) {
  const std::vector<std::string> files = ImageFiles();
  return *std::ranges::find_if(files,
                               [&](const std::string& file) { return file.starts_with(start); });
}

TEST(ImagesTest, TheFormatsThatTensorFlowLacks) {
  for (const char* start : {"P6", "RIFF"}) {
    EXPECT_TRUE(
        Matches(Unwrap(Decode(FileStarting(start), {.channels = 4})),
                Tensor::Of<uint8_t>({1, 1, 2, 4}, {'a', 'b', 'c', 255, 'd', 'e', 'f', 255})));
  }
  EXPECT_TRUE(Matches(Unwrap(Decode("P6 1 1 255 \xff\0\0"s, {.channels = 1})),
                      Tensor::Of<uint8_t>({1, 1, 1, 1}, {76})));
  EXPECT_TRUE(FailsWith(Decode("II*\0"s), "unsupported-format", "TIFF"));
  EXPECT_TRUE(FailsWith(Decode("<html>"), "invalid-data", "starts \"<html>\""));
}

// Only what follows the pixels may be missing.
TEST(ImagesTest, AFileThatIsCutShortNeverGivesOtherPixels) {
  for (const std::string& file : ImageFiles()) {
    const Tensor whole = Unwrap(Decode(file));
    for (size_t size = 0; size < file.size(); ++size) {
      const absl::StatusOr<Tensor> part = Decode(file.substr(0, size));
      EXPECT_TRUE(part.ok() ? Matches(*part, whole) : FailsWith(part, "invalid-data"))
          << size << " bytes of " << file.substr(0, 4);
    }
  }
}

TEST(ImagesTest, DamageIsNamedWithItsRow) {
  EXPECT_TRUE(
      FailsWith(Decode("P5 2 3 255 abc"), "invalid-data", "damaged at row 1: it is cut short"));
  const std::string jpeg = FileStarting("\xff\xd8");
  EXPECT_TRUE(FailsWith(Decode(jpeg.substr(0, jpeg.size() - 20)), "invalid-data",
                        "JPEG is damaged at row 0"));
  std::string png = FileStarting("\x89PNG");
  png[17] ^= 1;
  EXPECT_TRUE(
      FailsWith(Decode(png), "invalid-data", "PNG is damaged before its first row: IHDR: CRC"));
}

TEST(ImagesTest, AHeaderPastTheLimitIsRefused) {
  std::string jpeg = FileStarting("\xff\xd8");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\x00\xf0\x00"s);
  std::string png = FileStarting("\x89PNG");
  png.replace(16, 8, "\0\1\0\0\0\1\0\0"s);
  const uint32_t checksum =
      __builtin_bswap32(crc32(0, reinterpret_cast<const Bytef*>(&png[12]), 17));
  png.replace(29, 4, reinterpret_cast<const char*>(&checksum), 4);
  const std::string gif = FileStarting("GIF").replace(6, 4, "\xff\xff\xff\xff");
  const std::string bmp = FileStarting("BM").replace(18, 8, "\0\0\1\0\0\0\1\0"s);
  for (const std::string& file : {jpeg, png, gif, bmp, "P6 99999 99999 255 "s})
    EXPECT_TRUE(FailsWith(Decode(file), "limit-exceeded", "512 MiB")) << file.substr(0, 3);
}

}  // namespace
}  // namespace sluice
