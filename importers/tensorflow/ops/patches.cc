// Ops that look at the windows of an image, other than convolution and plain pooling.

#include "core/elements.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

Windows WindowsOf(const Expansion& op, Value x, const Dims& window) {
  WindowOptions options = WindowOptionsOf(op, op.Get<Dims>("strides"), x.rank());
  if (op.attributes.Has("rates"))
    options.dilations = SpatialEntries(op, op.Get<Dims>("rates"), x.rank(), "rates");
  return {SizesOf(x), window, options};
}

template <int kRank>
Value ExpandPatches(const Expansion& op) {
  const Value x = OfRank(op[0], kRank, "the input");
  const Dims window = SpatialEntries(op, op.Get<Dims>("ksizes"), kRank, "ksizes");
  const Windows windows = WindowsOf(op, x, window);
  Dims order = {0};
  for (const int64_t before : {1, 0}) {
    for (const int64_t tap : windows.TapAxes()) order.push_back(tap - before);
  }
  order.push_back(std::ssize(order));
  return primitive::Reshape(Transpose(windows.Patches(x, Tensor::Zeros(x.dtype(), {})), order),
                            windows.ResultSizes(ElementCount(window) * x.shape()[-1].size()));
}

struct Dilation {
  Windows windows;
  Value is_inside;
  Value sums;  // Of the patches and the filter. The padding is kept out of their maximum.
};

Dilation DilationOf(const Expansion& op) {
  const Value x = OfRank(op[0], 4, "the input");
  Dims window = SizesOf(OfRank(op[1], 3, "the filter"));
  OfSizes(op[1], {window[0], window[1], x.shape()[3].size()}, "the filter");
  window.pop_back();
  const Windows windows = WindowsOf(op, x, window);
  const Value is_inside = windows.Patches(Filled(op, true, SizesOf(x)), false);
  const Value sums =
      windows.Patches(x, Tensor::Zeros(x.dtype(), {})) + windows.WindowAsPatches(op[1]);
  return {windows, is_inside, Where(is_inside, sums, LowestValue(x.dtype()))};
}

Value ExpandDilation(const Expansion& op) {
  const Dilation dilation = DilationOf(op);
  return Max(dilation.sums, dilation.windows.TapAxes());
}

template <bool kOfFilter>
Value ExpandDilationGradient(const Expansion& op) {
  const auto [windows, is_inside, sums] = DilationOf(op);
  const Value dy = OfSizes(op[2], windows.ResultSizes(op[0].shape()[3].size()), "the gradient");
  const Value taps =
      Where(IsFirstLargest(op, windows, sums, is_inside), windows.ResultAsPatches(dy), 0);
  return kOfFilter ? Sum(taps, {0, 1, 3}) : windows.AddUp(taps);
}

// What to add to a position within an image to have one within the batch.
Value ImageStarts(const Expansion& op, const Dims& sizes) {
  return AlongAxis(primitive::Iota(op.store, sizes[0]) * Product(sizes, 1, 4), 0, 4);
}

bool CountsInBatch(const Expansion& op) {
  return op.attributes.GetOr("include_batch_in_index", false);
}

Values ExpandMaxPoolWithArgmax(const Expansion& op) {
  const Value x = OfRank(op[0], 4, "the input");
  const Dims sizes = SizesOf(x);
  const Windows windows = WindowsOf(op, x, SpatialEntries(op, op.Get<Dims>("ksize"), 4, "ksize"));
  const Value patches = windows.Patches(x, LowestValue(x.dtype()));
  const Value largest = Max(patches, windows.TapAxes());
  const int64_t count = ElementCount(sizes);
  const Value positions =
      windows.Patches(primitive::Reshape(primitive::Iota(op.store, count), sizes), count);
  const Value is_largest =
      Equal(patches, windows.ResultAsPatches(largest)) | NotEqual(patches, patches);
  const Value first = Min(Where(is_largest, positions, count), windows.TapAxes());
  return std::vector{largest, Cast(CountsInBatch(op) ? first : first - ImageStarts(op, sizes),
                                   IndexType(op, "Targmax"))};
}

Value ExpandMaxPoolGradWithArgmax(const Expansion& op) {
  const Dims sizes = SizesOf(OfRank(op[0], 4, "the input"));
  const Value given =
      Cast(OfSizes(op[2], SizesOf(OfRank(op[1], 4, "the gradient")), "the positions"), kI64);
  const Value positions = CountsInBatch(op) ? given : given + ImageStarts(op, sizes);
  return primitive::Reshape(
      Scatter(Zeros(op, op[1].dtype(), {ElementCount(sizes)}), positions, op[1], Combine::kAdd),
      sizes);
}

// What TensorFlow's `optimize_for_inference` makes of a resize, a padding and a convolution.
Value ExpandFusedConvolution(const Expansion& op) {
  Value x = op[0];
  if (op.inputs.size() > 3) {
    const Attributes resizing = {
        {"align_corners", op.attributes.GetOr("resize_align_corners", false)}};
    x = Cast(ApplyOp("ResizeBilinear", {x, op[1]}, resizing), x.dtype());
  }
  x = ApplyOp("MirrorPad", {x, op[op.inputs.size() - 2]}, op.attributes);
  return ApplyOp("Conv2D", {x, op.inputs.back()}, op.attributes);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"ExtractImagePatches", "T -> T", ExpandPatches<4>},
    {"ExtractVolumePatches", "T -> T", ExpandPatches<5>},
    {"Dilation2D", "T, T -> T", ExpandDilation},
    {"Dilation2DBackpropInput", "T, T, T -> T", ExpandDilationGradient<false>},
    {"Dilation2DBackpropFilter", "T, T, T -> T", ExpandDilationGradient<true>},
    {"MaxPoolWithArgmax", "T -> output:T, argmax:Targmax=i64", ExpandMaxPoolWithArgmax},
    {"MaxPoolGradWithArgmax", "T, T, Targmax -> T", ExpandMaxPoolGradWithArgmax},
    {"FusedPadConv2D", "T, i32, T -> T", ExpandFusedConvolution},
    {"FusedResizeAndPadConv2D", "T, i32, i32, T -> T", ExpandFusedConvolution},
});

}  // namespace
}  // namespace sluice::tensorflow
