// What convolution and pooling share: from `WindowOptions` to sizes and padding.

#pragma once

#include "core/sizes/names.h"
#include "frontend/op_def.h"
#include "ops/convolution.h"

namespace sluice {

// What every op over windows declares, with its own.
AttributeSpecs WindowAttributesAnd(AttributeSpecs own);
Attributes WindowAttributes(const WindowOptions& options);

// A window's movement along one spatial axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t low = 0;
  int64_t high = 0;
  bool same = false;

  int64_t span() const { return ((size - 1) * dilation) + 1; }
  // With `low` and `high` settled for an input of `extent` elements.
  WindowAxis Over(Size extent) const;
  Size Positions(Size extent) const;
  // `low` and `high` together.
  Size TotalPadding(Size extent) const;
  // `Over` an axis of `x`. Padding that depends on an open size is added to `x` here instead.
  WindowAxis Place(Value& x, int axis, const Tensor& fill) const;
};

// A list of settings with one entry for each of `count` spatial axes; see `WindowOptions`.
Dims PerSpatialAxis(const Dims& given, size_t count, int64_t fallback, const char* what);

std::vector<WindowAxis> WindowAxes(const Attributes& attributes, const Dims& window);

// The shape of `x` after windows of these sizes have slid over it, with `channels` last.
Shape WindowedShape(const TensorType& x, const Attributes& attributes, const Shape& window,
                    const Dim& channels);

}  // namespace sluice
