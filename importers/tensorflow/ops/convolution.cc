// Convolutions and their gradients. `kRank` counts all the axes of an image.

#include "ops/convolution.h"

#include <utility>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/math.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

WindowOptions OptionsOf(const Expansion& op, int rank) {
  return WindowOptionsOf(op, op.Get<Dims>("strides"), rank);
}

Dims WindowOf(const Dims& filter) { return {filter.begin(), filter.end() - 2}; }

// A filter that takes a fraction of the channels makes a grouped convolution.
int64_t GroupCount(const Dims& image, const Dims& filter) {
  const int64_t taken = filter[filter.size() - 2];
  if (taken == 0 || image.back() == 0 || image.back() % taken != 0) {
    Fail("shape-mismatch", "the input has %s, but the filter %s takes %d",
         CountOf(image.back(), "channel"), ToString(filter), taken);
  }
  return image.back() / taken;
}

std::vector<Value> Groups(Value x, int64_t count) {
  if (!std::in_range<int>(count)) Fail("invalid-argument", "%d groups are too many", count);
  return count == 1 ? std::vector{x} : Split(x, -1, static_cast<int>(count));
}

Value Joined(const std::vector<Value>& groups) {
  return groups.size() == 1 ? groups.front() : Concat({groups.begin(), groups.end()}, -1);
}

template <int kRank>
Value ExpandConv(const Expansion& op) {
  const Value x = Image(op, 0, kRank, "the input");
  const int64_t groups = GroupCount(SizesOf(x), SizesOf(OfRank(op[1], kRank, "the filter")));
  return FromChannelsLast(op, Convolution(x, op[1], OptionsOf(op, kRank), groups));
}

Value ExpandDepthwise(const Expansion& op) {
  const Value x = Image(op, 0, 4, "the input");
  return FromChannelsLast(op, DepthwiseConvolution(x, op[1], OptionsOf(op, 4)));
}

// The sizes of the image that a gradient is asked for. They may be given as the spatial ones alone.
Dims ImageSizes(const Expansion& op, int rank) {
  Dims sizes = KnownSizes(op, 0);
  if (std::ssize(sizes) != rank - 2) {
    return ToChannelsLast(op, KnownIntegers(op, 0, rank, "the input sizes"));
  }
  sizes.insert(sizes.begin(), op[2].shape()[0].size());
  sizes.push_back(op[1].shape()[-2].size());
  return sizes;
}

Dims FilterSizes(const Expansion& op, int rank) {
  Dims sizes = KnownIntegers(op, 1, rank, "the filter sizes");
  ElementCount(sizes);
  return sizes;
}

Value ResultGradient(const Expansion& op, const Windows& windows, int64_t channels) {
  const Dims sizes = windows.ResultSizes(channels);
  return OfSizes(Image(op, 2, static_cast<int>(sizes.size()), "the gradient"), sizes,
                 "the gradient");
}

template <int kRank>
Value ExpandInputGradient(const Expansion& op) {
  const Dims filter = SizesOf(OfRank(op[1], kRank, "the filter"));
  OfRank(op[2], kRank, "the gradient");
  const Dims image = ImageSizes(op, kRank);
  const WindowOptions options = OptionsOf(op, kRank);
  const Value dy = ResultGradient(op, Windows(image, WindowOf(filter), options), filter.back());
  const std::vector<Value> filters = Groups(op[1], GroupCount(image, filter));
  std::vector<Value> parts = Groups(dy, std::ssize(filters));
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = TransposedConvolution(parts[i], filters[i], options,
                                     Dims(image.begin() + 1, image.end() - 1));
  }
  return FromChannelsLast(op, Joined(parts));
}

// This is itself a convolution, of the input with the gradient, in which batch and channels trade
// places and so do strides and dilations.
template <int kRank>
Value ExpandFilterGradient(const Expansion& op) {
  const Value x = Image(op, 0, kRank, "the input");
  const Dims filter = FilterSizes(op, kRank);
  const Windows windows(SizesOf(x), WindowOf(filter), OptionsOf(op, kRank));
  const Value dy = ResultGradient(op, windows, filter.back());
  if (ElementCount(SizesOf(dy)) == 0) return Zeros(op, x.dtype(), filter);

  WindowOptions traded;
  for (const WindowAxis& axis : windows.axes()) {
    traded.strides.push_back(axis.dilation);
    traded.dilations.push_back(axis.stride);
    traded.low.push_back(axis.low);
    traded.high.push_back(axis.high);
  }
  Dims first_axis_inward = AxisRange(1, kRank - 1);
  first_axis_inward.insert(first_axis_inward.end(), {0, kRank - 1});
  const std::vector<Value> inputs = Groups(x, GroupCount(SizesOf(x), filter));
  std::vector<Value> parts = Groups(dy, std::ssize(inputs));
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value sums =
        Convolution(SwapAxes(inputs[i], 0, -1), Transpose(parts[i], first_axis_inward), traded);
    parts[i] = Transpose(sums, first_axis_inward);
  }
  // Pixels beyond the last window give taps that the filter lacks.
  Value result = Joined(parts);
  for (int axis = 0; axis < kRank - 2; ++axis) result = Slice(result, axis, {0, filter[axis]});
  return result;
}

// As patches, with the channels split into [channel, multiplier].
Value DepthwiseResultGradient(const Expansion& op, const Windows& windows, const Dims& filter) {
  if (windows.image().back() != filter[2]) {
    Fail("shape-mismatch", "the input has %s, but the filter %s takes %d",
         CountOf(windows.image().back(), "channel"), ToString(filter), filter[2]);
  }
  const Value dy = ResultGradient(op, windows, filter[2] * filter[3]);
  Dims sizes = windows.ResultSizes(filter[2]);
  sizes.push_back(filter[3]);
  return windows.ResultAsPatches(Reshape(dy, sizes));
}

Value ExpandDepthwiseInputGradient(const Expansion& op) {
  const Dims filter = SizesOf(OfRank(op[1], 4, "the filter"));
  OfRank(op[2], 4, "the gradient");
  const Windows windows(ImageSizes(op, 4), WindowOf(filter), OptionsOf(op, 4));
  const Value dy = DepthwiseResultGradient(op, windows, filter);
  return FromChannelsLast(op, windows.AddUp(Sum(dy * windows.WindowAsPatches(op[1]), -1)));
}

Value ExpandDepthwiseFilterGradient(const Expansion& op) {
  const Value x = Image(op, 0, 4, "the input");
  const Dims filter = FilterSizes(op, 4);
  const Windows windows(SizesOf(x), WindowOf(filter), OptionsOf(op, 4));
  const Value patches = ExpandDims(windows.Patches(x, Tensor::Zeros(x.dtype(), {})), -1);
  return Sum(patches * DepthwiseResultGradient(op, windows, filter), {0, 1, 3});
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Conv2D", "T, T -> T", ExpandConv<4>},
    {"Conv2DBackpropInput", "i32, T, T -> T", ExpandInputGradient<4>},
    {"Conv2DBackpropFilter", "T, i32, T -> T", ExpandFilterGradient<4>},
    {"Conv3D", "T, T -> T", ExpandConv<5>},
    {"Conv3DBackpropInputV2", "Tshape, T, T -> T", ExpandInputGradient<5>},
    {"Conv3DBackpropFilterV2", "T, i32, T -> T", ExpandFilterGradient<5>},
    {"DepthwiseConv2dNative", "T, T -> T", ExpandDepthwise},
    {"DepthwiseConv2dNativeBackpropInput", "i32, T, T -> T", ExpandDepthwiseInputGradient},
    {"DepthwiseConv2dNativeBackpropFilter", "T, i32, T -> T", ExpandDepthwiseFilterGradient},
});

}  // namespace
}  // namespace sluice::tensorflow
