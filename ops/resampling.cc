#include "ops/resampling.h"

#include <cmath>

#include "ops/picking.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr int64_t kMaxTaps = int64_t{1} << 26;
// So many are written out as one sum, and more are a reduction.
constexpr int64_t kFewTaps = 4;

}  // namespace

Footprint Normalized(Footprint taps) {
  double total = 0;
  for (const WeightedPixel& tap : taps) total += tap.weight;
  if (std::abs(total) < 1e-35) return {};
  for (WeightedPixel& tap : taps) tap.weight /= total;
  return taps;
}

Value Resample(Value x, int axis, int64_t size, const std::function<Footprint(int64_t)>& taps_of,
               Blend blend) {
  std::vector<Footprint> rows;
  int64_t width = 1;
  for (int64_t i = 0; i < size; ++i) {
    width = std::max(width, std::ssize(rows.emplace_back(taps_of(i))));
    if (size > kMaxTaps / width)
      Fail("invalid-argument", "the op would need a table of %s, which is over the limit of 2^26",
           ToString(Dims{size, width}));
  }
  for (Footprint& row : rows) row.resize(width, {row.empty() ? 0 : row[0].pixel, 0});

  // The pixels that some of the taps read, and their weights, with an axis for the tap.
  Sizes sizes = SizesOf(x);
  sizes[axis] = size;
  const auto take = [&](int64_t first, int64_t count) {
    Dims pixels;
    std::vector<double> weights;
    for (const Footprint& row : rows) {
      for (const WeightedPixel& tap : std::span(row).subspan(first, count)) {
        pixels.push_back(tap.pixel);
        weights.push_back(tap.weight);
      }
    }
    const Sizes by_tap = {Product(sizes, 0, axis), size, count,
                          Product(sizes, axis + 1, sizes.size())};
    return std::pair(primitive::Reshape(PickAlong(x, axis, pixels), by_tap),
                     Tensor::Of({size, count, 1}, weights).Cast(x.dtype()));
  };
  const int64_t count = width > kFewTaps ? width : 1;
  const auto [first, weight] = take(0, count);
  Value sum = blend == Blend::kLerp ? first : first * weight;
  for (int64_t tap = count; tap < width; ++tap) {
    const auto [pixels, weights] = take(tap, 1);
    sum += (blend == Blend::kLerp ? pixels - first : pixels) * weights;
  }
  return primitive::Reshape(count > 1 ? primitive::Reduce(sum, Combine::kAdd, {2}) : sum, sizes);
}

}  // namespace sluice
