// Pooling is a reduction over a view of windows, which fuse into one kernel.

#include "ops/convolution.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"
#include "ops/window_geometry.h"

namespace sluice {
namespace {

constexpr Attr<Dims> kWindowAttr("window");

Dims WindowSizes(const Attributes& attributes, int rank) {
  const auto& window = attributes.Get(kWindowAttr);
  if (window.empty()) Fail("invalid-argument", "a pooling window needs a size");
  return PerSpatialAxis(window, rank - 2, 1, "window sizes");
}

TensorType InferPool(const Inference& op, Accepts accepted) {
  RequireDType(op[0], accepted);
  RequireMinimumRank(op[0], 3);
  if (!op[0].shape.has_rank()) return op[0];
  const Shape window = WindowSizes(op.attributes, op[0].shape.rank());
  return {op[0].dtype, WindowedShape(op[0], op.attributes, window, op[0].shape[-1])};
}

Value Pool(Value x, const Attributes& attributes, Combine combiner) {
  Sizes sizes = SizesOf(x);
  const Tensor fill = scalar::IdentityOf(combiner, x.dtype());
  const std::vector<WindowAxis> windows = WindowAxes(attributes, WindowSizes(attributes, x.rank()));
  Dims low(sizes.size(), 0);
  Dims high(sizes.size(), 0);
  for (size_t axis = 1; axis <= windows.size(); ++axis) {
    const WindowAxis window = windows[axis - 1].Place(x, static_cast<int>(axis), fill);
    low[axis] = window.low;
    high[axis] = window.high;
    sizes[axis] = window.Positions(SizeAt(x, static_cast<int64_t>(axis)));
  }
  x = Pad(x, low, high, fill);
  Dims taps;
  for (const WindowAxis& window : windows) {
    const int64_t axis = (2 * std::ssize(taps)) + 1;
    x = primitive::Windows(x, axis, window.size, window.stride, window.dilation);
    taps.push_back(axis + 1);
  }
  return primitive::Reshape(primitive::Reduce(x, combiner, taps), sizes);
}

// How many taps of each window lie in `x`, and not in the padding.
Value TapsInside(const Expansion& op, Value x) {
  Sizes one_image = SizesOf(x);
  one_image.front() = one_image.back() = 1;
  return Pool(primitive::Filled(x, 1, one_image), op.attributes, Combine::kAdd);
}

Value ExpandAveragePool(const Expansion& op) {
  return InAtLeastF32(
      op[0], [&](Value x) { return Pool(x, op.attributes, Combine::kAdd) / TapsInside(op, x); });
}

// In a window of nothing but -inf the padding ties too, and would take its share of the gradient.
// That window's gradient is scaled, so that the shares of the image's elements add up to all of it.
Value ExpandMaxPool(const Expansion& op) {
  const Value largest = Pool(op[0], op.attributes, Combine::kMax);
  const Dims window = WindowSizes(op.attributes, op[0].rank());
  bool is_padded = false;
  for (int axis = 1; const WindowAxis& each : WindowAxes(op.attributes, window)) {
    is_padded |= !Same(each.TotalPadding(SizeAt(op[0], axis++)), 0);
  }
  if (!is_padded || !IsFloat(largest.dtype())) return largest;
  const Value inside = Maximum(TapsInside(op, Cast(op[0], kF64)), 1);
  const Value scale = Where(Equal(largest, scalar::IdentityOf(Combine::kMax, largest.dtype())),
                            Cast(ElementCount(window) / inside, largest.dtype()), 1);
  return primitive::Reroute(largest, {largest * scale});
}

const OpDef& kMaxPool = RegisterComposite(
    "MaxPool", WindowAttributesAnd({kWindowAttr}),
    [](const Inference& op) { return InferPool(op, Accepts::kNumbers); }, ExpandMaxPool);

const OpDef& kAveragePool = RegisterComposite(
    "AveragePool", WindowAttributesAnd({kWindowAttr}),
    [](const Inference& op) { return InferPool(op, Accepts::kFloats); }, ExpandAveragePool);

Attributes PoolAttributes(Dims window, const WindowOptions& options) {
  Attributes attributes = WindowAttributes(options);
  attributes.Set(kWindowAttr, std::move(window));
  return attributes;
}

}  // namespace

Value MaxPool(Value x, Dims window, const WindowOptions& options, Location location) {
  return Apply(kMaxPool, {x}, PoolAttributes(std::move(window), options), location);
}

Value AveragePool(Value x, Dims window, const WindowOptions& options, Location location) {
  return Apply(kAveragePool, {x}, PoolAttributes(std::move(window), options), location);
}

}  // namespace sluice
