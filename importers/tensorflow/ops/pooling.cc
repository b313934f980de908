// Pooling and its gradients. `kRank` counts all the axes of an image.

#include "core/elements.h"
#include "importers/common/arithmetic.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/convolution.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

struct Pooling {
  Dims window;
  WindowOptions options;
};

// The "V2" ops have their window and strides as two more inputs, after `operands` others.
Dims Setting(const Expansion& op, const char* name, size_t input) {
  return input < op.inputs.size() ? KnownIntegers(op, input, name) : op.Get<Dims>(name);
}

Pooling PoolingOf(const Expansion& op, int rank, size_t operands) {
  return {SpatialEntries(op, Setting(op, "ksize", operands), rank, "ksize"),
          WindowOptionsOf(op, Setting(op, "strides", operands + 1), rank)};
}

template <int kRank, Value (*kPool)(Value, Dims, const WindowOptions&, Location)>
Value ExpandPool(const Expansion& op) {
  const auto [window, options] = PoolingOf(op, kRank, 1);
  return FromChannelsLast(op, kPool(Image(op, 0, kRank, "the input"), window, options, {}));
}

// It can also pool whole groups of channels, and then no pixels.
Value ExpandMaxPool(const Expansion& op) {
  const Value x = Image(op, 0, 4, "the input");
  const Dims window = ToChannelsLast(op, Setting(op, "ksize", 1));
  const int64_t group = window.size() == 4 ? window[3] : 1;
  Sizes sizes = SizesOf(x);
  if (group <= 1 || window != Dims{1, 1, 1, group} || sizes[3] % group != 0 ||
      ToChannelsLast(op, Setting(op, "strides", 2)) != window)
    return ExpandPool<4, MaxPool>(op);
  sizes[3] /= group;
  sizes.push_back(group);
  return FromChannelsLast(op, Max(primitive::Reshape(x, sizes), 4));
}

Value GradientAsPatches(const Expansion& op, size_t input, const Windows& windows) {
  const Sizes sizes = windows.ResultSizes(windows.image().back());
  const Value dy = Image(op, input, static_cast<int>(sizes.size()), "the gradient");
  return windows.ResultAsPatches(OfSizes(dy, sizes, "the gradient"));
}

// Which taps lie in the image, as the patches of one image with one channel.
Value TapsInside(const Expansion& op, const Windows& windows) {
  Sizes sizes = windows.image();
  sizes.front() = sizes.back() = 1;
  return windows.Patches(Filled(op, true, sizes), false);
}

// Each window's gradient goes to the first of its largest elements. The padding may tie with them.
template <int kRank>
Value ExpandMaxPoolGrad(const Expansion& op) {
  const Value x = Image(op, 0, kRank, "the input");
  const auto [window, options] = PoolingOf(op, kRank, 3);
  const Windows windows(SizesOf(x), window, options);
  const Value patches = windows.Patches(x, LowestValue(x.dtype()));
  const Value is_first = IsFirstLargest(op, windows, patches, TapsInside(op, windows));
  return FromChannelsLast(op, windows.AddUp(Where(is_first, GradientAsPatches(op, 2, windows), 0)));
}

template <int kRank>
Value ExpandAvgPoolGrad(const Expansion& op) {
  const auto [window, options] = PoolingOf(op, kRank, 2);
  const Windows windows(ImageSizes(op, 0, kRank), window, options);
  const Value dy = AtLeastF32(GradientAsPatches(op, 1, windows));
  const Value counts = Sum(Cast(TapsInside(op, windows), dy.dtype()), windows.TapAxes(), kKeepDims);
  return FromChannelsLast(op, Cast(windows.AddUp(dy / counts), op[1].dtype()));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"MaxPool", "T -> T", ExpandMaxPool},
    {"MaxPoolV2", "T, i32, i32 -> T", ExpandMaxPool},
    {"MaxPool3D", "T -> T", ExpandPool<5, MaxPool>},
    {"AvgPool", "T -> T", ExpandPool<4, AveragePool>},
    {"AvgPool3D", "T -> T", ExpandPool<5, AveragePool>},

    {"MaxPoolGrad", "T, T, T -> T", ExpandMaxPoolGrad<4>},
    {"MaxPoolGradV2", "T, T, T, i32, i32 -> T", ExpandMaxPoolGrad<4>},
    {"MaxPool3DGrad", "TInput, TInput, T -> T", ExpandMaxPoolGrad<5>},
    {"AvgPoolGrad", "i32, T -> T", ExpandAvgPoolGrad<4>},
    {"AvgPool3DGrad", "i32, T -> T", ExpandAvgPoolGrad<5>},
});

}  // namespace
}  // namespace sluice::tensorflow
