#include "ops/images/scaling.h"

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_STATIC
#include <stb/stb_image_resize.h>

#include <new>

namespace sluice {

Tensor ScaleImage(const Tensor& image, int64_t height, int64_t width) {
  const Dims& dims = image.dims();
  if (dims[0] == height && dims[1] == width) return image;
  Tensor scaled = Tensor::Uninitialized(kU8, {height, width, dims[2]});
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  if (stbir_resize_uint8_generic(image.data<uint8_t>().data(), narrow(dims[1]), narrow(dims[0]), 0,
                                 scaled.mutable_data<uint8_t>().data(), narrow(width),
                                 narrow(height), 0, narrow(dims[2]), STBIR_ALPHA_CHANNEL_NONE, 0,
                                 STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
                                 nullptr) == 0)
    throw std::bad_alloc();
  return scaled;
}

}  // namespace sluice
