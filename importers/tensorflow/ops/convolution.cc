// Convolutions and their gradients. `kRank` counts all the axes of an image.

#include "ops/convolution.h"

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/primitives/convolution_gradient.h"
#include "ops/primitives/type_rules.h"

namespace sluice::tensorflow {
namespace {

WindowOptions OptionsOf(const Expansion& op, int rank) {
  return WindowOptionsOf(op, op.Get<Dims>("strides"), rank);
}

Dims WindowOf(const Dims& filter) { return {filter.begin(), filter.end() - 2}; }

// A filter that takes a fraction of the channels makes a grouped convolution.
int64_t GroupCount(const Sizes& image, const Dims& filter) {
  const int64_t taken = filter[filter.size() - 2];
  if (taken == 0 || image.back() == 0 || image.back() % taken != 0) {
    Fail("shape-mismatch", "the input has %s, but the filter %s takes %d",
         CountOf(image.back(), "channel"), ToString(filter), taken);
  }
  return image.back() / taken;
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
Sizes WantedSizes(const Expansion& op, int rank) {
  Sizes sizes = KnownSizes(op, 0);
  if (std::ssize(sizes) != rank - 2) return ImageSizes(op, 0, rank);
  sizes.insert(sizes.begin(), SizeAt(op[2], 0));
  sizes.push_back(op[1].shape()[-2].size());
  return sizes;
}

Dims FilterSizes(const Expansion& op, int rank) {
  Dims sizes = KnownIntegers(op, 1, rank, "the filter sizes");
  ElementCount(sizes);
  return sizes;
}

// What both gradients of a convolution need.
struct Adjoint {
  Value gradient;
  Dims filter;  // In the form of a grouped convolution's.
  primitive::ConvolutionGeometry geometry;
};

Adjoint AdjointOf(const Expansion& op, const Sizes& image, Dims filter, bool is_depthwise) {
  const int rank = static_cast<int>(image.size());
  if (is_depthwise && image.back() != filter[2]) {
    Fail("shape-mismatch", "the input has %s, but the filter %s takes %d",
         CountOf(image.back(), "channel"), ToString(filter), filter[2]);
  }
  if (is_depthwise) filter = {filter[0], filter[1], 1, filter[2] * filter[3]};
  primitive::ConvolutionGeometry geometry = {.groups = GroupCount(image, filter)};
  if (filter.back() % geometry.groups != 0) {
    Fail("shape-mismatch", "the outputs of the filter %s do not make %d groups", ToString(filter),
         geometry.groups);
  }
  const Windows windows(image, WindowOf(filter), OptionsOf(op, rank));
  for (const WindowAxis& axis : windows.axes()) {
    geometry.strides.push_back(axis.stride);
    geometry.dilations.push_back(axis.dilation);
    geometry.low.push_back(axis.low);
    geometry.high.push_back(axis.high);
  }
  const Value gradient = Image(op, 2, rank, "the gradient");
  return {OfSizes(gradient, windows.ResultSizes(filter.back()), "the gradient"), filter, geometry};
}

template <int kRank, bool kIsDepthwise = false>
Value ExpandInputGradient(const Expansion& op) {
  const Dims filter = SizesOf(OfRank(op[1], kRank, "the filter"));
  OfRank(op[2], kRank, "the gradient");
  const Sizes image = WantedSizes(op, kRank);
  const Adjoint adjoint = AdjointOf(op, image, filter, kIsDepthwise);
  return FromChannelsLast(
      op, primitive::ConvolutionInputGradient(adjoint.gradient, Reshape(op[1], adjoint.filter),
                                              image, adjoint.geometry));
}

template <int kRank, bool kIsDepthwise = false>
Value ExpandFilterGradient(const Expansion& op) {
  const Value x = Image(op, 0, kRank, "the input");
  const Dims filter = FilterSizes(op, kRank);
  const Adjoint adjoint = AdjointOf(op, SizesOf(x), filter, kIsDepthwise);
  if (ElementCount(SizesOf(adjoint.gradient)) == 0) return Zeros(op, x.dtype(), filter);
  return Reshape(
      primitive::ConvolutionFilterGradient(x, adjoint.gradient, adjoint.filter, adjoint.geometry),
      filter);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Conv2D", "T, T -> T", ExpandConv<4>},
    {"Conv2DBackpropInput", "i32, T, T -> T", ExpandInputGradient<4>},
    {"Conv2DBackpropFilter", "T, i32, T -> T", ExpandFilterGradient<4>},
    {"Conv3D", "T, T -> T", ExpandConv<5>},
    {"Conv3DBackpropInputV2", "Tshape, T, T -> T", ExpandInputGradient<5>},
    {"Conv3DBackpropFilterV2", "T, i32, T -> T", ExpandFilterGradient<5>},
    {"DepthwiseConv2dNative", "T, T -> T", ExpandDepthwise},
    {"DepthwiseConv2dNativeBackpropInput", "i32, T, T -> T", ExpandInputGradient<4, true>},
    {"DepthwiseConv2dNativeBackpropFilter", "T, i32, T -> T", ExpandFilterGradient<4, true>},
});

}  // namespace
}  // namespace sluice::tensorflow
