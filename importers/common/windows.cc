#include "importers/common/windows.h"

#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {

Windows::Windows(Sizes image, const Dims& window, const WindowOptions& options)
    : image_(std::move(image)), axes_(WindowAxes(WindowAttributes(options), window)) {
  ElementCount(image_);
  for (size_t i = 0; i < axes_.size(); ++i) axes_[i] = axes_[i].Over(image_[i + 1]);
}

Sizes Windows::ResultSizes(int64_t channels) const {
  Sizes sizes = image_;
  for (size_t i = 0; i < axes_.size(); ++i) sizes[i + 1] = axes_[i].Positions(image_[i + 1]);
  sizes.back() = channels;
  return sizes;
}

Dims Windows::TapAxes() const {
  Dims taps;
  for (int64_t i = 1; i <= std::ssize(axes_); ++i) taps.push_back(2 * i);
  return taps;
}

Value Windows::Patches(Value x, const Tensor& padding) const {
  Dims low(image_.size(), 0);
  Dims high(image_.size(), 0);
  for (size_t i = 0; i < axes_.size(); ++i) {
    low[i + 1] = axes_[i].low;
    high[i + 1] = axes_[i].high;
  }
  x = Pad(x, low, high, padding);
  for (int64_t i = 0; i < std::ssize(axes_); ++i) {
    x = primitive::Windows(x, (2 * i) + 1, axes_[i].size, axes_[i].stride, axes_[i].dilation);
  }
  return x;
}

Value Windows::AddUp(Value patches) const {
  Sizes sizes = SizesOf(patches);
  for (size_t i = 0; i < axes_.size(); ++i) sizes[(2 * i) + 2] = axes_[i].size;
  Value x = BroadcastToSizes(patches, sizes);
  for (int64_t axis = 1; const WindowAxis& window : axes_) {
    const Size end = window.low + image_[axis];
    x = primitive::OverlapAdd(x, axis, end + window.high, window.stride, window.dilation);
    x = SliceBySizes(x, axis++, window.low, end);
  }
  return x;
}

Value Windows::ResultAsPatches(Value result) const {
  for (const int64_t tap : TapAxes()) result = ExpandDims(result, tap);
  return result;
}

Value Windows::WindowAsPatches(Value window) const {
  window = ExpandDims(window, 0);
  for (const int64_t tap : TapAxes()) window = ExpandDims(window, tap - 1);
  return window;
}

}  // namespace sluice
