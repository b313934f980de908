#include "ops/primitives/convolution_gradient.h"

#include <algorithm>
#include <numeric>

#include "ops/math.h"
#include "ops/type_rules.h"

namespace sluice::primitive {
namespace {

// With fewer input channels than this, a convolution back to them would leave its vectors half
// empty.
constexpr int64_t kNarrowInput = 8;

// The sizes of one convolution. `inputs` and `outputs` are the channels of one group.
struct Sizes {
  Sizes(Value gradient, const Dims& filter, int64_t groups)
      : result(SizesOf(gradient)),
        window(filter.begin(), filter.end() - 2),
        groups(groups),
        inputs(filter[window.size()]),
        outputs(filter.back() / groups) {}

  bool is_depthwise() const { return groups > 1 && inputs == 1; }

  // [n, position, tap, position, tap, ..., channels...], with ones for what is left out.
  Dims Interleaved(bool with_pixels, bool with_taps, const Dims& channels) const {
    Dims dims = {with_pixels ? result[0] : 1};
    for (size_t i = 0; i < window.size(); ++i) {
      dims.insert(dims.end(), {with_pixels ? result[i + 1] : 1, with_taps ? window[i] : 1});
    }
    dims.insert(dims.end(), channels.begin(), channels.end());
    return dims;
  }

  Dims result;
  Dims window;
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
  int64_t spatial = std::ssize(window);
  int64_t pixels = Product(result, 0, result.size() - 1);
  int64_t taps = ElementCount(window);
};

// A setting for each spatial axis, as one for every axis.
Dims Around(Dims spatial) {
  spatial.insert(spatial.begin(), 0);
  spatial.push_back(0);
  return spatial;
}

Value ByGroup(Value gradient, const Sizes& sizes) {
  return Transpose(Reshape(gradient, {sizes.pixels, sizes.groups, sizes.outputs}), {1, 0, 2});
}

// With strides of one, it is a convolution with the filter turned round.
Value ConvolveBack(Value gradient, Value filter, const Sizes& sizes, const Dims& input_sizes,
                   ConvolutionGeometry geometry) {
  Dims skipped(input_sizes.size());
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    const int64_t reach = (sizes.window[i] - 1) * geometry.dilations[i];
    skipped[i + 1] = std::max<int64_t>(geometry.low[i] - reach, 0);
    geometry.low[i] = std::max<int64_t>(reach - geometry.low[i], 0);
    geometry.high[i] = std::max<int64_t>(reach - geometry.high[i], 0);
  }
  const Dims grouped = {sizes.taps, sizes.inputs, sizes.groups, sizes.outputs};
  const Value flipped =
      Slice(Reshape(filter, grouped), {sizes.taps - 1, 0, 0, 0}, {-1, 1, 1, 1}, grouped);
  Dims turned = sizes.window;
  turned.insert(turned.end(), {sizes.outputs, sizes.groups * sizes.inputs});
  const Value whole =
      Convolution(gradient, Reshape(Transpose(flipped, {0, 3, 2, 1}), turned), geometry);
  return Slice(whole, skipped, Dims(skipped.size(), 1), input_sizes);
}

// What each pixel of the result gives to each element of its window, interleaved.
Value WindowShares(Value gradient, Value filter, const Sizes& sizes) {
  const Dims shares = sizes.Interleaved(true, true, {sizes.groups * sizes.inputs});
  if (sizes.is_depthwise()) {
    const Dims channels = {sizes.groups, sizes.outputs};
    const Value products = Reshape(gradient, sizes.Interleaved(true, false, channels)) *
                           Reshape(filter, sizes.Interleaved(false, true, channels));
    return Reshape(Reduce(products, "add", {products.rank() - 1}), shares);
  }
  const Value matrices = Transpose(
      Reshape(filter, {sizes.taps * sizes.inputs, sizes.groups, sizes.outputs}), {1, 2, 0});
  const Value product = Reshape(MatMul(ByGroup(gradient, sizes), matrices),
                                {sizes.groups, sizes.pixels, sizes.taps, sizes.inputs});
  Dims separate(sizes.result.begin(), sizes.result.end() - 1);
  separate.insert(separate.end(), sizes.window.begin(), sizes.window.end());
  separate.push_back(shares.back());
  Dims order = {0};
  for (int64_t i = 1; i <= sizes.spatial; ++i) order.insert(order.end(), {i, i + sizes.spatial});
  order.push_back((2 * sizes.spatial) + 1);
  return Transpose(Reshape(Transpose(product, {1, 2, 0, 3}), separate), order);
}

}  // namespace

Value InputGradient(Value gradient, Value filter, const Dims& input_sizes,
                    const ConvolutionGeometry& geometry) {
  if (ElementCount(input_sizes) == 0 || ElementCount(SizesOf(gradient)) == 0)
    return Filled(gradient, 0, input_sizes);
  const Sizes sizes(gradient, SizesOf(filter), geometry.groups);
  const bool is_dense = std::ranges::count(geometry.strides, 1) == sizes.spatial;
  // Much padding would be multiplied for nothing when the result is far smaller than the input.
  const bool keeps_size = 2 * sizes.pixels > Product(input_sizes, 0, input_sizes.size() - 1);
  if (is_dense && keeps_size && input_sizes.back() >= kNarrowInput)
    return ConvolveBack(gradient, filter, sizes, input_sizes, geometry);

  // Unlike convolving a dilated gradient, adding the windows where they overlap multiplies no
  // zeros.
  Value sums = WindowShares(gradient, filter, sizes);
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    sums = OverlapAdd(sums, i + 1, geometry.low[i] + input_sizes[i + 1] + geometry.high[i],
                      geometry.strides[i], geometry.dilations[i]);
    Dims starts(sums.rank());
    Dims shape = SizesOf(sums);
    starts[i + 1] = geometry.low[i];
    shape[i + 1] = input_sizes[i + 1];
    sums = Slice(sums, starts, Dims(starts.size(), 1), shape);
  }
  return sums;
}

Value FilterGradient(Value gradient, Value input, const Dims& filter_sizes,
                     const ConvolutionGeometry& geometry) {
  const Sizes sizes(gradient, filter_sizes, geometry.groups);
  Value patches = Pad(input, Filled(input, 0, {}), Around(geometry.low), Around(geometry.high));
  Dims pixel_axes = {0};
  Dims order;
  for (int64_t i = 0; i < sizes.spatial; ++i) {
    patches =
        Windows(patches, (2 * i) + 1, sizes.window[i], geometry.strides[i], geometry.dilations[i]);
    pixel_axes.push_back((2 * i) + 1);
    order.push_back((2 * i) + 2);
  }
  if (sizes.is_depthwise()) {
    const Value products =
        Reshape(patches, sizes.Interleaved(true, true, {sizes.groups, 1})) *
        Reshape(gradient, sizes.Interleaved(true, false, {sizes.groups, sizes.outputs}));
    return Reshape(Reduce(products, "add", pixel_axes), filter_sizes);
  }
  order.push_back((2 * sizes.spatial) + 1);
  order.insert(order.end(), pixel_axes.begin(), pixel_axes.end());
  Value rows =
      Reshape(Transpose(patches, order), {sizes.taps, sizes.groups, sizes.inputs, sizes.pixels});
  rows = Reshape(Transpose(rows, {1, 0, 2, 3}),
                 {sizes.groups, sizes.taps * sizes.inputs, sizes.pixels});
  return Reshape(Transpose(MatMul(rows, ByGroup(gradient, sizes)), {1, 0, 2}), filter_sizes);
}

}  // namespace sluice::primitive
