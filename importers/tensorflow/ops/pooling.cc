// Pooling and its gradients. `kRank` counts all the axes of an image.

#include "core/elements.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/convolution.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

struct Pooling {
  Dims window;
  WindowOptions options;
};

// The "V2" ops have their window and strides as two more inputs, after `operands` others.
Pooling PoolingOf(const Expansion& op, int rank, size_t operands) {
  const auto setting = [&](const char* name, size_t input) {
    return op.inputs.size() > operands ? KnownIntegers(op, input, name) : op.Get<Dims>(name);
  };
  return {SpatialEntries(op, setting("ksize", operands), rank, "ksize"),
          WindowOptionsOf(op, setting("strides", operands + 1), rank)};
}

template <int kRank, Value (*kPool)(Value, Dims, const WindowOptions&, Location)>
Value ExpandPool(const Expansion& op) {
  const auto [window, options] = PoolingOf(op, kRank, 1);
  return FromChannelsLast(op, kPool(Image(op, 0, kRank, "the input"), window, options, {}));
}

Value GradientAsPatches(const Expansion& op, size_t input, const Windows& windows) {
  const Dims sizes = windows.ResultSizes(windows.image().back());
  const Value dy = Image(op, input, static_cast<int>(sizes.size()), "the gradient");
  return windows.ResultAsPatches(OfSizes(dy, sizes, "the gradient"));
}

// Each window's gradient goes to the first of its largest elements.
template <int kRank>
Value ExpandMaxPoolGrad(const Expansion& op) {
  const Value x = Image(op, 0, kRank, "the input");
  const auto [window, options] = PoolingOf(op, kRank, 3);
  const Windows windows(SizesOf(x), window, options);
  const Value patches = windows.Patches(x, LowestValue(x.dtype()));
  const int64_t taps = ElementCount(window);
  const Value numbers =
      windows.WindowAsPatches(ExpandDims(Reshape(primitive::Iota(op.store, taps), window), -1));
  const Value is_largest = Equal(patches, Max(patches, windows.TapAxes(), kKeepDims));
  const Value first = Min(Where(is_largest, numbers, taps), windows.TapAxes(), kKeepDims);
  const Value dy = GradientAsPatches(op, 2, windows);
  return FromChannelsLast(op, windows.AddUp(Where(Equal(numbers, first), dy, 0)));
}

template <int kRank>
Value ExpandAvgPoolGrad(const Expansion& op) {
  const auto [window, options] = PoolingOf(op, kRank, 2);
  Dims sizes = ToChannelsLast(op, KnownIntegers(op, 0, kRank, "the input sizes"));
  const Windows windows(sizes, window, options);
  const Value dy = GradientAsPatches(op, 1, windows);
  sizes.front() = sizes.back() = 1;
  const Value inside =
      windows.Patches(Filled(op, Tensor(1).Cast(dy.dtype()), sizes), Tensor::Zeros(dy.dtype(), {}));
  return FromChannelsLast(op, windows.AddUp(dy / Sum(inside, windows.TapAxes(), kKeepDims)));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"MaxPool", "T -> T", ExpandPool<4, MaxPool>},
    {"MaxPoolV2", "T, i32, i32 -> T", ExpandPool<4, MaxPool>},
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
