#include <png.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "ops/images/formats.h"

namespace sluice::images {
namespace {

struct Source {
  std::string_view rest;
  int64_t row = -1;
};

// It must not return, so it throws through libpng.
void Refuse(png_structp png, const char* reason) {
  FailAsDamaged("PNG", static_cast<Source*>(png_get_error_ptr(png))->row, reason);
}

void Read(png_structp png, png_bytep bytes, size_t count) {
  std::string_view& rest = static_cast<Source*>(png_get_io_ptr(png))->rest;
  if (count > rest.size()) Refuse(png, "it is cut short");
  std::ranges::copy(rest.substr(0, count), bytes);
  rest.remove_prefix(count);
}

// Levels are kept as they are stored: there is no gamma correction, and no background.
void ChooseTransforms(png_structp png, png_infop info, const ImageOptions& options) {
  const unsigned type = png_get_color_type(png, info);
  const bool has_clear_colour = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  int channels = options.channels != 0 ? options.channels : png_get_channels(png, info);
  if (options.channels == 0 && type == PNG_COLOR_TYPE_PALETTE) channels = has_clear_colour ? 4 : 3;
  png_set_expand(png);
  if (channels % 2 != 0) {
    png_set_strip_alpha(png);
  } else if ((type & PNG_COLOR_MASK_ALPHA) == 0 && !has_clear_colour) {
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  }
  const bool has_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
  if (channels < 3 && has_colour) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (channels >= 3 && !has_colour) png_set_gray_to_rgb(png);
  options.has_16_bits ? png_set_swap(png) : png_set_strip_16(png);
}

}  // namespace

Tensor DecodePng(std::string_view file, const ImageOptions& options) {
  Source source = {file};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &source, Refuse,
                                           [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup release = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &source, Read);
  png_read_info(png, info);
  ChooseTransforms(png, info, options);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  Tensor image = NewImage(png_get_bit_depth(png, info) == 16 ? kU16 : kU8,
                          {png_get_image_height(png, info), png_get_image_width(png, info),
                           png_get_channels(png, info)});
  auto* pixels = reinterpret_cast<png_bytep>(image.mutable_bytes().data());
  for (int pass = 0; pass < passes; ++pass) {
    for (source.row = 0; source.row < image.dims()[0]; ++source.row)
      png_read_row(png, pixels + (source.row * png_get_rowbytes(png, info)), nullptr);
  }
  return image;
}

}  // namespace sluice::images
