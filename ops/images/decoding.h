// From the bytes of an image file to its pixels. Errors are thrown: `invalid-data` for damage,
// `unsupported-format`, and `limit-exceeded` past `limits::kImageBytes`.

#pragma once

#include <string_view>

#include "core/tensor.h"

namespace sluice {

struct ImageOptions {
  int channels = 0;  // 1 is grey, 2 grey and alpha, 3 RGB, 4 RGBA; 0 is as the file has them.
  bool has_16_bits = false;  // u16 in place of u8. Only a PNG can have that many.

  // For a JPEG.
  int shrink = 1;  // By 1, 2, 4 or 8, rounding up.
  bool has_fast_dct = false;
  bool interpolates_chroma = true;
};

// [height, width, channels], of a JPEG, PNG, BMP, WebP or binary PGM or PPM, or the first frame of
// a GIF. The content decides which.
Tensor DecodeImage(std::string_view file, const ImageOptions& options = {});

bool IsGif(std::string_view file);
// [frames, height, width, channels]. Any image but a GIF has one frame.
Tensor DecodeFrames(std::string_view file, const ImageOptions& options = {});

// Height, width and channels, from the header alone.
Dims SizesOfJpeg(std::string_view file);

}  // namespace sluice
