// Resizing with filters wider than two pixels. Positions are in f32, to round as TensorFlow's do.

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/primitives/math.h"
#include "ops/resampling.h"

namespace sluice::tensorflow {
namespace {

// Each axis in turn. `taps_of` takes the axis, its extent, its new size and a pixel.
Value Resized(const Expansion& op,
              const std::function<Footprint(int, int64_t, int64_t, float)>& taps_of) {
  Value x = Cast(OfRank(op[0], 4, "the images"), kF32);
  const Dims sizes = KnownIntegers(op, 1, 2, "the size");
  for (const int i : {0, 1}) {
    const int64_t extent = x.shape()[i + 1].size();
    if (sizes[i] < 1 || extent < 1)
      Fail("invalid-argument", "cannot resize %d pixels to %d", extent, sizes[i]);
    x = Resample(x, i + 1, sizes[i], [&](int64_t pixel) {
      return taps_of(i, extent, sizes[i], static_cast<float>(pixel));
    });
  }
  return x;
}

float Ratio(const Expansion& op, int64_t extent, int64_t size) {
  const int64_t less =
      op.attributes.GetOr("align_corners", false) && extent > 1 && size > 1 ? 1 : 0;
  return static_cast<float>(extent - less) / static_cast<float>(size - less);
}

// TensorFlow looks its weights up in a table of 1,024 steps.
Value ExpandBicubic(const Expansion& op) {
  const bool centres = op.attributes.GetOr("half_pixel_centers", false);
  if (centres && op.attributes.GetOr("align_corners", false))
    Fail("invalid-argument", "`align_corners` and `half_pixel_centers` cannot both be set");
  return Resized(op, [&](int, int64_t extent, int64_t size, float pixel) {
    const float half = centres ? 0.5F : 0.0F;
    const float position = ((pixel + half) * Ratio(op, extent, size)) - half;
    const auto first = static_cast<int64_t>(std::floor(position));
    const double offset = std::nearbyint((position - std::floor(position)) * 1024) / 1024;
    Footprint taps;
    for (const int step : {-1, 0, 1, 2}) {
      if (centres && (first + step < 0 || first + step >= extent)) continue;
      taps.push_back({first + step, CubicWeight(std::abs(step - offset), centres ? -0.5 : -0.75)});
    }
    return centres ? Normalized(taps) : taps;
  });
}

Value ExpandArea(const Expansion& op) {
  return Resized(op, [&](int, int64_t extent, int64_t size, float pixel) {
    const float ratio = Ratio(op, extent, size);
    const float low = pixel * ratio;
    const float high = (pixel + 1) * ratio;
    Footprint taps;
    for (auto i = static_cast<int64_t>(low); static_cast<float>(i) < high; ++i) {
      const auto edge = static_cast<float>(i);
      taps.push_back({i, (std::min(edge + 1, high) - std::max(edge, low)) / ratio});
    }
    return taps;
  });
}

struct Filter {
  float radius;
  std::function<double(double distance)> weight;
};

Filter Lanczos(float radius) {
  return {radius, [=](double distance) {
            if (distance > radius) return 0.0;
            const double angle = std::numbers::pi * distance;
            return distance <= 1e-3
                       ? 1
                       : radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
          }};
}

double Mitchell(double x) {
  if (x >= 2) return 0;
  return (x >= 1 ? (((((-7 * x) + 36) * x) - 60) * x) + 32 : (((21 * x) - 36) * x * x) + 16) / 18;
}

Filter FilterCalled(const std::string& name) {
  const std::map<std::string, Filter> filters = {
      {"lanczos1", Lanczos(1)},
      {"lanczos3", Lanczos(3)},
      {"lanczos5", Lanczos(5)},
      {"gaussian", {1.5, [](double x) { return x < 1.5 ? std::exp(-2 * x * x) : 0; }}},
      {"box", {1, [](double x) { return (x < 0.5 ? 0.5 : 0) + (x <= 0.5 ? 0.5 : 0); }}},
      {"triangle", {1, [](double x) { return std::max(1 - x, 0.0); }}},
      {"keyscubic", {2, [](double x) { return CubicWeight(x, -0.5); }}},
      {"mitchellcubic", {2, Mitchell}}};
  if (!filters.contains(name)) FailAsUnsupported("kernel_type", name);
  return filters.at(name);
}

Value ExpandScaleAndTranslate(const Expansion& op) {
  const Filter filter = FilterCalled(op.attributes.GetOr<std::string>("kernel_type", "lanczos3"));
  const Tensor scales = op.Known(OfSizes(op[2], {2}, "the scale"));
  const Tensor shifts = op.Known(OfSizes(op[3], {2}, "the translation"));
  return Resized(op, [&](int axis, int64_t extent, int64_t, float pixel) {
    const float ratio = 1 / scales.data<float>()[axis];
    if (!std::isfinite(ratio) || ratio <= 0)
      Fail("invalid-argument", "the scale must be above zero, not %s", ToString(scales));
    const float centre = ((pixel + 0.5F) * ratio) - (ratio * shifts.data<float>()[axis]);
    const auto end = static_cast<float>(extent);
    if (std::isnan(centre) || centre < 0 || centre > end) return Footprint();
    const float spread = op.attributes.GetOr("antialias", true) ? std::max(ratio, 1.0F) : 1;
    const auto bound = [&](float position) {
      return static_cast<int64_t>(std::clamp(position, 0.0F, end - 1));
    };
    const int64_t last = bound(std::floor(centre + (filter.radius * spread) - 0.5F));
    Footprint taps;
    for (int64_t i = bound(std::ceil(centre - (filter.radius * spread) - 0.5F)); i <= last; ++i)
      taps.push_back(
          {i, filter.weight(std::abs((static_cast<float>(i) + 0.5F - centre) * (1 / spread)))});
    return Normalized(taps);
  });
}

const bool kRegistered = RegisterTensorFlowOps({
    {"ResizeArea", "T, i32 -> f32", ExpandArea},
    {"ResizeBicubic", "T, i32 -> f32", ExpandBicubic},
    {"ScaleAndTranslate", "T, i32, f32, f32 -> f32", ExpandScaleAndTranslate},
});

}  // namespace
}  // namespace sluice::tensorflow
