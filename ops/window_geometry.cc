#include "ops/window_geometry.h"

#include <algorithm>

#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<Dims> kStridesAttr("strides");
constexpr Attr<Dims> kDilationsAttr("dilations");
constexpr Attr<Dims> kLowAttr("low");
constexpr Attr<Dims> kHighAttr("high");
constexpr Attr<bool> kSameAttr("same");

constexpr int64_t kMaxSetting = int64_t{1} << 31;

}  // namespace

AttributeSpecs WindowAttributesAnd(AttributeSpecs own) {
  own.insert(own.end(), {kStridesAttr, kDilationsAttr, kSameAttr, kLowAttr, kHighAttr});
  return own;
}

Attributes WindowAttributes(const WindowOptions& options) {
  return {{kStridesAttr, options.strides},
          {kDilationsAttr, options.dilations},
          {kSameAttr, options.padding == Padding::kSame},
          {kLowAttr, options.low},
          {kHighAttr, options.high}};
}

Size WindowAxis::TotalPadding(Size extent) const {
  if (!same || span() == 1) return low + high;
  const Size under_last = extent - ((CeilDiv(extent, stride) - 1) * stride);
  return Larger(span(), under_last) - under_last;
}

WindowAxis WindowAxis::Over(Size extent) const {
  if (!same) return *this;
  const int64_t total = Settle(TotalPadding(extent));
  return {.size = size,
          .stride = stride,
          .dilation = dilation,
          .low = total / 2,
          .high = total - (total / 2)};
}

Size WindowAxis::Positions(Size extent) const {
  if (same && !extent.is_constant()) return CeilDiv(extent, stride);
  return primitive::WindowPositions(extent + TotalPadding(extent), size, stride, dilation);
}

// It pads by the most that could be needed, and then takes what is.
WindowAxis WindowAxis::Place(Value& x, int axis, const Tensor& fill) const {
  Sizes sizes = SizesOf(x);
  const Size total = TotalPadding(sizes[axis]);
  if (total.is_constant()) return Over(sizes[axis]);
  Dims margin(sizes.size());
  margin[axis] = span() / 2;
  Sizes starts(sizes.size());
  starts[axis] = margin[axis] - (total / 2);
  sizes[axis] = ((Positions(sizes[axis]) - 1) * stride) + span();
  x = primitive::Slice(Pad(x, margin, margin, fill), starts, Dims(sizes.size(), 1), sizes);
  return {.size = size, .stride = stride, .dilation = dilation};
}

Dims PerSpatialAxis(const Dims& given, size_t count, int64_t fallback, const char* what) {
  if (given.size() > 1 && given.size() != count) {
    Fail("invalid-argument", "the %s %s do not fit %d spatial axes", what, ToString(given), count);
  }
  // Each setting's default is also its least value.
  if (std::ranges::any_of(given, [&](int64_t n) { return n < fallback || n > kMaxSetting; })) {
    Fail("invalid-argument", "the %s %s must lie between %d and 2^31", what, ToString(given),
         fallback);
  }
  return given.size() == count ? given : Dims(count, given.empty() ? fallback : given[0]);
}

std::vector<WindowAxis> WindowAxes(const Attributes& attributes, const Dims& window) {
  const size_t count = window.size();
  const Dims sizes = PerSpatialAxis(window, count, 1, "window sizes");
  const Dims strides = PerSpatialAxis(attributes.Get(kStridesAttr), count, 1, "strides");
  const Dims dilations = PerSpatialAxis(attributes.Get(kDilationsAttr), count, 1, "dilations");
  const Dims low = PerSpatialAxis(attributes.Get(kLowAttr), count, 0, "paddings");
  const Dims high = PerSpatialAxis(attributes.Get(kHighAttr), count, 0, "paddings");
  const bool same = attributes.Get(kSameAttr);
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    if (same && low[i] + high[i] > 0)
      Fail("invalid-argument", "`kSame` cannot go with explicit padding");
    axes.push_back({sizes[i], strides[i], dilations[i], low[i], high[i], same});
  }
  return axes;
}

Shape WindowedShape(const TensorType& x, const Attributes& attributes, const Shape& window,
                    const Dim& channels) {
  if (x.shape.has_rank() && x.shape.rank() != window.rank() + 2) {
    Fail("shape-mismatch", "a window of %s needs an input of %d, with batch and channels, not %s",
         CountOf(window.rank(), "dimension"), window.rank() + 2, ToString(x));
  }
  const std::vector<WindowAxis> axes = WindowAxes(attributes, window.SizesOr(1));
  std::vector<Dim> dims = {x.shape[0]};
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Dim extent = x.shape[i + 1];
    if (extent.is_known() && window[i].is_known()) {
      dims.emplace_back(axes[i].Positions(extent.symbolic_size()));
    } else {
      dims.push_back(axes[i].same && axes[i].stride == 1 ? extent : Dim());
    }
  }
  dims.push_back(channels);
  return dims;
}

}  // namespace sluice
