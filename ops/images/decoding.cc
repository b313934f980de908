#include "ops/images/decoding.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/limits.h"
#include "ops/images/formats.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

// The weights of ITU-R BT.601, as JPEG has them.
uint8_t GreyOf(const uint8_t* rgb) {
  return ((19'595U * rgb[0]) + (38'470U * rgb[1]) + (7'471U * rgb[2]) + 32'768U) >> 16U;
}

// Of u8. An even number of channels ends with alpha.
Tensor WithChannels(const Tensor& image, int64_t wanted) {
  const int64_t given = image.dims().back();
  if (wanted == 0 || wanted == given) return image;
  Dims dims = image.dims();
  dims.back() = wanted;
  Tensor result = images::NewImage(kU8, dims);
  const uint8_t* from = image.data<uint8_t>().data();
  uint8_t* to = result.mutable_data<uint8_t>().data();
  for (int64_t left = image.size(); left > 0; left -= given, from += given, to += wanted) {
    if (wanted < 3) {
      to[0] = given < 3 ? from[0] : GreyOf(from);
    } else {
      for (int i = 0; i < 3; ++i) to[i] = from[given < 3 ? 0 : i];
    }
    if (wanted % 2 == 0) to[wanted - 1] = given % 2 == 0 ? from[given - 1] : 255;
  }
  return result;
}

Tensor Converted(const Tensor& decoded, const ImageOptions& options) {
  Tensor image = WithChannels(decoded, options.channels);
  if (!options.has_16_bits || image.dtype() == kU16) return image;
  Tensor wide = images::NewImage(kU16, image.dims());
  std::ranges::transform(image.data<uint8_t>(), wide.mutable_data<uint16_t>().begin(),
                         [](uint8_t level) { return level * 257; });
  return wide;
}

[[noreturn]] void FailAsUnknown(std::string_view file) {
  constexpr std::string_view kKnown = "JPEG, PNG, GIF, BMP, WebP and binary PGM or PPM are";
  if (file.starts_with("II*\0"sv) || file.starts_with("MM\0*"sv))
    Fail("unsupported-format", "TIFF images are not supported; %s", kKnown);
  if (file.starts_with("\0\0\0\x0cjP"sv) || file.starts_with("\xff\x4f\xff\x51"))
    Fail("unsupported-format", "JPEG 2000 images are not supported; %s", kKnown);
  Fail("invalid-data", "a string of %s that starts %s is no image of a known format; %s",
       CountOf(std::ssize(file), "byte"),
       ElementToString(Tensor::String(std::string(file.substr(0, 16))), 0), kKnown);
}

// [height, width, channels], or for a GIF [frames, height, width, channels].
Tensor Decode(std::string_view file, const ImageOptions& options, bool only_first) {
  if (options.channels < 0 || options.channels > 4)
    Fail("invalid-argument", "an image cannot have %d channels", options.channels);
  if (file.starts_with("\xff\xd8")) return images::DecodeJpeg(file, options);
  if (file.starts_with("\x89PNG")) return images::DecodePng(file, options);
  if (IsGif(file)) return images::DecodeGif(file, only_first);
  if (file.starts_with("BM")) return images::DecodeBmp(file);
  if (file.starts_with("P5") || file.starts_with("P6")) return images::DecodeNetpbm(file);
  if (file.starts_with("RIFF")) return images::DecodeWebp(file);
  FailAsUnknown(file);
}

}  // namespace

void images::CheckSize(DType dtype, const Dims& dims) {
  double bytes = SizeOf(dtype);
  for (const int64_t size : dims) bytes *= static_cast<double>(size);
  if (bytes > static_cast<double>(limits::kImageBytes.most))
    limits::kImageBytes.Refuse("an image of " + ToString(dims) + " decodes to");
}

Tensor images::NewImage(DType dtype, const Dims& dims) {
  CheckSize(dtype, dims);
  return Tensor::Uninitialized(dtype, dims);
}

void images::FailAsDamaged(std::string_view format, int64_t row, std::string_view reason) {
  Fail("invalid-data", "the %s is damaged %s: %s", format,
       row < 0 ? "before its first row" : absl::StrCat("at row ", row), reason);
}

bool IsGif(std::string_view file) { return file.starts_with("GIF8"); }

Tensor DecodeImage(std::string_view file, const ImageOptions& options) {
  const Tensor image = Converted(Decode(file, options, /*only_first=*/true), options);
  return image.Reshaped({image.dims().end() - 3, image.dims().end()});
}

Tensor DecodeFrames(std::string_view file, const ImageOptions& options) {
  const Tensor frames = Converted(Decode(file, options, /*only_first=*/false), options);
  Dims dims = frames.dims();
  dims.insert(dims.begin(), 4 - dims.size(), 1);
  return frames.Reshaped(dims);
}

}  // namespace sluice
