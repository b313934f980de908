#include "runtime/train/event_items.h"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "core/diagnostics/error.h"
#include "core/elements.h"
#include "runtime/train/events.pb.h"

namespace sluice::events {
namespace {

// TensorBoard draws 30, and spreads these over them.
constexpr int kBuckets = 120;
constexpr double kWhite = 255;

// NaN is black.
std::vector<uint8_t> Levels(const std::vector<double>& pixels, DType dtype) {
  double low = 0;
  double high = dtype == kU8 ? kWhite : 1;
  for (const double pixel : pixels) {
    if (!std::isfinite(pixel)) continue;
    low = std::min(low, pixel);
    high = std::max(high, pixel);
  }
  std::vector<uint8_t> levels;
  for (const double pixel : pixels) {
    const double share = ((pixel / 2) - (low / 2)) / ((high / 2) - (low / 2));
    levels.push_back(share > 0 ? std::lround(kWhite * std::min(share, 1.0)) : 0);
  }
  return levels;
}

}  // namespace

void FillHistogram(const Tensor& values, Histogram& histogram) {
  if (values.dtype() == kC64) Fail("type-mismatch", "complex numbers have no histogram");
  std::vector<double> finite = Elements<double>(values);
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  const auto [low, high] =
      finite.empty() ? std::ranges::minmax_result<double>{} : std::ranges::minmax(finite);
  // Halved, the range cannot overflow.
  const double half_range = (high / 2) - (low / 2);
  std::vector<double> counts(half_range > 0 ? kBuckets : 1);
  double sum = 0;
  double squares = 0;
  for (const double value : finite) {
    const double share = half_range > 0 ? ((value / 2) - (low / 2)) / half_range : 0;
    ++counts[std::min(static_cast<size_t>(share * kBuckets), counts.size() - 1)];
    sum += value;
    squares += value * value;
  }
  histogram.set_min(low);
  histogram.set_max(high);
  histogram.set_count(static_cast<double>(finite.size()));
  histogram.set_sum(sum);
  histogram.set_sum_of_squares(squares);
  for (int i = 0; i < std::ssize(counts); ++i) {
    histogram.add_upper_limits(
        std::lerp(low, high, (i + 1.0) / static_cast<double>(counts.size())));
    histogram.add_counts(counts[i]);
  }
}

void RequireImages(const TensorType& type) {
  if (type.dtype != kU8 && !IsFloat(type.dtype))
    Fail("type-mismatch", "images must be u8 or floats, but are %s", ToString(type));
  const Shape& shape = type.shape;
  if (!shape.has_rank()) return;
  const bool has_colours = shape.rank() == 4 && (!shape[3].is_known() || shape[3] == Dim(1) ||
                                                 shape[3] == Dim(3) || shape[3] == Dim(4));
  if ((shape.rank() == 3 || has_colours) && shape[1].size() != 0 && shape[2].size() != 0) return;
  Fail("shape-mismatch",
       "images must be [batch, height, width], perhaps with 1, 3 or 4 channels, but are %s",
       ToString(type));
}

void FillImage(const Tensor& images, int64_t index, Image& image) {
  const Dims& dims = images.dims();
  const int64_t channels = images.rank() == 4 ? dims[3] : 1;
  std::vector<double> pixels(dims[1] * dims[2] * channels);
  ReadElements<double>(images, index * std::ssize(pixels), pixels);
  const std::vector<uint8_t> levels = Levels(pixels, images.dtype());

  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<uint32_t>(dims[2]),
                   .height = static_cast<uint32_t>(dims[1]),
                   .format = PNG_FORMAT_GRAY};
  if (channels > 1) png.format = channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  std::string& bytes = *image.mutable_png();
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  bytes.resize(size);
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, levels.data(), 0, nullptr) == 0)
    Fail("invalid-argument", "cannot make a PNG of %s: %s", ToString(images.type()), png.message);
  bytes.resize(size);
  image.set_height(static_cast<int>(dims[1]));
  image.set_width(static_cast<int>(dims[2]));
  image.set_channels(static_cast<int>(channels));
}

}  // namespace sluice::events
