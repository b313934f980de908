#include <algorithm>

#include "importers/common/arguments.h"
#include "importers/common/windows.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/windows.h"

namespace sluice::onnx {
namespace {

// Takes the channels last, and gives them first.
Value WithBias(const Invocation& op, Value y) {
  if (op.HasInput(2)) y += OfSizes(op[2], {y.shape()[-1].size()}, "the bias");
  return MoveChannelsFirst(y);
}

Value ExpandConvTranspose(const Invocation& op) {
  const Sizes extents = SpatialSizes(op[0], "the input");
  const size_t count = extents.size();
  const auto window = DeclaredWindow(op, KernelOf(op, OfRank(op[1], op[0].rank(), "the filter")));
  const Dims extra = PerSpatialAxis(op.Ints("output_padding"), count, 0, "output paddings");
  Dims wanted = op.Ints("output_shape");
  if (wanted.size() == count + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) wanted = PerSpatialAxis(wanted, count, 1, "output sizes");

  const WindowOptions options = OptionsOf(window);
  const Value whole = TransposedConvolution(
      MoveChannelsLast(op[0]), WindowFirst(op[1]),
      {.strides = options.strides, .dilations = options.dilations}, {}, op.Int("group", 1));
  Sizes low(count + 2);
  Sizes high(count + 2);
  for (size_t i = 0; i < count; ++i) {
    const Size full = SizeAt(whole, static_cast<int64_t>(i) + 1);
    int64_t start = window[i].low;
    Size size = full + extra[i] - start - window[i].high;
    if (!wanted.empty() || AutoPad(op).starts_with("SAME")) {
      size = wanted.empty() ? extents[i] * window[i].stride : Size(wanted[i]);
      const int64_t excess = std::max<int64_t>(full + extra[i] - size, 0);
      start = AutoPad(op) == "SAME_UPPER" ? excess / 2 : excess - (excess / 2);
    }
    low[i + 1] = -start;
    high[i + 1] = start + size - full;
  }
  return WithBias(op, PadOrCrop(whole, low, high));
}

Value ExpandCol2Im(const Invocation& op) {
  const Sizes columns = SizesOf(OfRank(op[0], 3, "the input"));
  const Dims extents = KnownSizes(op, 1);
  const Dims block = KnownSizes(op, 2);
  const WindowOptions options = OptionsOf(WindowOver(op, extents, block));
  Sizes image = extents;
  image.insert(image.begin(), columns[0]);
  image.push_back(columns[1] / ElementCount(block));
  const Windows windows(image, block, options);

  // From [batch, channels, taps..., positions...] to patches.
  const int64_t count = std::ssize(block);
  const Sizes positions = windows.ResultSizes(1);
  OfSizes(op[0],
          {columns[0], image.back() * ElementCount(block), Product(positions, 1, positions.size())},
          "the input");
  Sizes sizes = {columns[0], image.back()};
  sizes.insert(sizes.end(), block.begin(), block.end());
  sizes.insert(sizes.end(), positions.begin() + 1, positions.end() - 1);
  Dims order = {0};
  for (int64_t axis = 2; axis < count + 2; ++axis) order.insert(order.end(), {axis + count, axis});
  order.push_back(1);
  return MoveChannelsFirst(windows.AddUp(Transpose(Reshape(op[0], sizes), order)));
}

const bool kRegistered = RegisterOnnxOps({
    {"Conv", 1, "T, T, T? -> T", "auto_pad dilations group kernel_shape pads strides",
     [](const Invocation& op) { return WithBias(op, Convolve(op, op[0], op[1])); }},
    {"ConvTranspose", 1, "T, T, T? -> T",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     ExpandConvTranspose},
    {"Col2Im", 18, "T, i64, i64 -> T", "dilations pads strides", ExpandCol2Im},
});

}  // namespace
}  // namespace sluice::onnx
