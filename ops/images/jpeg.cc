#include <array>
#include <cstdio>  // jpeglib.h needs it first.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "ops/images/formats.h"

namespace sluice {
namespace {

// Each scan of a progressive file costs a pass over the image, and can be a few bytes long.
constexpr int kMaxScans = 100;

// libjpeg's handlers must not return, so they throw through it.
class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    errors_.error_exit = Refuse;
    errors_.emit_message = Warn;
    jpeg_create_decompress(&info_);
    info_.progress = &progress_;
  }
  ~JpegReader() { jpeg_destroy_decompress(&info_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  jpeg_decompress_struct& ReadHeader(std::string_view file) {
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&info_, TRUE);
    return info_;
  }

 private:
  static jpeg_decompress_struct& InfoOf(j_common_ptr common) {
    return *reinterpret_cast<j_decompress_ptr>(common);
  }

  static void Refuse(j_common_ptr common) {
    std::array<char, JMSG_LENGTH_MAX> reason;
    common->err->format_message(common, reason.data());
    const jpeg_decompress_struct& info = InfoOf(common);
    images::FailAsDamaged("JPEG", info.output_height > 0 ? int64_t{info.output_scanline} : -1,
                          reason.data());
  }

  // After these warnings libjpeg would make pixels up. Cameras often cause the others.
  static void Warn(j_common_ptr common, int /*level*/) {
    const int code = common->err->msg_code;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
        (code == JWRN_JPEG_EOF && InfoOf(common).progressive_mode != 0))
      Refuse(common);
  }

  static void CountScans(j_common_ptr common) {
    if (InfoOf(common).input_scan_number > kMaxScans)
      Fail("limit-exceeded", "the JPEG has more than the limit of %d scans", kMaxScans);
  }

  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = CountScans};
};

// Adobe's programs store the inks inverted.
Tensor FromCmyk(const Tensor& inks, bool is_inverted) {
  Tensor image = images::NewImage(kU8, {inks.dims()[0], inks.dims()[1], 3});
  const std::span<const uint8_t> from = inks.data<uint8_t>();
  const auto light = [&](size_t i) { return is_inverted ? from[i] : 255 - from[i]; };
  auto to = image.mutable_data<uint8_t>().begin();
  for (size_t pixel = 0; pixel < from.size(); pixel += 4) {
    for (size_t i = 0; i < 3; ++i) *to++ = light(pixel + i) * light(pixel + 3) / 255;
  }
  return image;
}

}  // namespace

Dims SizesOfJpeg(std::string_view file) {
  JpegReader reader;
  const jpeg_decompress_struct& info = reader.ReadHeader(file);
  return {info.image_height, info.image_width, info.num_components};
}

Tensor images::DecodeJpeg(std::string_view file, const ImageOptions& options) {
  if (options.shrink != 1 && options.shrink != 2 && options.shrink != 4 && options.shrink != 8)
    Fail("invalid-argument", "a JPEG shrinks by 1, 2, 4 or 8, not by %d", options.shrink);
  JpegReader reader;
  jpeg_decompress_struct& info = reader.ReadHeader(file);
  // A progressive file is held at its full size, however small the result.
  CheckSize(kU8, {info.image_height, info.image_width, info.num_components});
  const bool has_inks = info.out_color_space == JCS_CMYK;
  if (!has_inks && options.channels != 0)
    info.out_color_space = options.channels < 3 ? JCS_GRAYSCALE : JCS_RGB;
  info.scale_denom = options.shrink;
  info.dct_method = options.has_fast_dct ? JDCT_IFAST : JDCT_ISLOW;
  info.do_fancy_upsampling = options.interpolates_chroma ? TRUE : FALSE;
  jpeg_calc_output_dimensions(&info);
  Tensor image = NewImage(kU8, {info.output_height, info.output_width, info.output_components});
  uint8_t* pixels = image.mutable_data<uint8_t>().data();
  jpeg_start_decompress(&info);
  while (info.output_scanline < info.output_height) {
    uint8_t* row = pixels + (info.output_scanline * image.dims()[1] * image.dims()[2]);
    jpeg_read_scanlines(&info, &row, 1);
  }
  return has_inks ? FromCmyk(image, info.saw_Adobe_marker != 0) : image;
}

}  // namespace sluice
