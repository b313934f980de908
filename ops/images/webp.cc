#include <webp/decode.h>

#include "ops/images/formats.h"

namespace sluice::images {

Tensor DecodeWebp(std::string_view file) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(file.data());
  WebPBitstreamFeatures header;
  if (WebPGetFeatures(bytes, file.size(), &header) != VP8_STATUS_OK)
    FailAsDamaged("WebP", -1, "its header cannot be read");
  if (header.has_animation != 0) Fail("unsupported-format", "an animated WebP is not supported");
  const int channels = header.has_alpha != 0 ? 4 : 3;
  Tensor image = NewImage(kU8, {header.height, header.width, channels});
  const auto decode = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(bytes, file.size(), image.mutable_data<uint8_t>().data(), image.size(),
             header.width * channels) == nullptr)
    Fail("invalid-data", "the WebP is cut short or damaged after its header");
  return image;
}

}  // namespace sluice::images
