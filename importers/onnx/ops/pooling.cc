#include <algorithm>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/common/windows.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/windows.h"
#include "ops/indexing.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

struct Pooling {
  Dims kernel;
  WindowOptions options;
  // The part of `options.high` that only `ceil_mode` adds, which no average counts.
  Dims overhang;
};

Pooling PoolingOf(const Invocation& op) {
  const Sizes extents = SpatialSizes(op[0], "the input");
  const auto& kernel = op.Get<Dims>("kernel_shape");
  Dims overhang(kernel.size(), 0);
  if (!op.Flag("ceil_mode") && !op.Flag("count_include_pad"))
    return {kernel, OptionsOver(op, extents, kernel), overhang};
  std::vector<WindowAxis> window = WindowOver(op, extents, kernel);
  for (size_t i = 0; op.Flag("ceil_mode") && i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const Size room = axis.low + extents[i] + axis.high - axis.span();
    // The most that could be needed gives the same windows for any size, unless one is dropped.
    int64_t added = axis.stride - 1;
    if (room.is_constant() || axis.high + added >= axis.span())
      added = Settle(((room + axis.stride - 1) / axis.stride * axis.stride) - room);
    // A window that would start beyond the image is dropped.
    if (axis.high + added >= axis.span()) added -= axis.stride;
    overhang[i] = std::max<int64_t>(added, 0);
    axis.high = std::max<int64_t>(axis.high + added, 0);
  }
  return {kernel, OptionsOf(window), overhang};
}

// Where each window's first largest element lies in the whole input.
Value PositionsOfMaxima(const Invocation& op, const Pooling& pooling, Value x, Value maxima) {
  constexpr int64_t kNowhere = kMaxElements;
  Sizes extents = SpatialSizes(op[0], "the input");
  const Size pixels = ElementCount(extents);
  const Windows windows(SizesOf(x), pooling.kernel, pooling.options);
  const Value numbers = primitive::Iota(op.store, pixels);
  const Value patches = windows.Patches(x, LowestValue(x.dtype()));
  const Value is_largest =
      Equal(patches, windows.ResultAsPatches(maxima)) | NotEqual(patches, patches);
  const Value candidates =
      windows.Patches(ExpandDims(ExpandDims(Reshape(numbers, extents), 0), -1), kNowhere);
  Value first = MoveChannelsFirst(Min(Where(is_largest, candidates, kNowhere), windows.TapAxes()));
  if (op.Flag("storage_order")) {
    Dims axes = AxisRange(0, std::ssize(extents));
    std::ranges::reverse(axes);
    std::ranges::reverse(extents);
    first = Gather(primitive::Reshape(Transpose(Reshape(numbers, extents), axes), {pixels}), first);
  }
  const Sizes planes = {SizeAt(op[0], 0), SizeAt(op[0], 1)};
  const Value plane = Reshape(primitive::Iota(op.store, ElementCount(planes)), planes);
  return first + (AlignedAt(plane, 0, x.rank()) * primitive::SizeValue(op.store, pixels));
}

Values ExpandMaxPool(const Invocation& op) {
  const Pooling pooling = PoolingOf(op);
  const Value x = MoveChannelsLast(op[0]);
  const Value maxima = MaxPool(x, pooling.kernel, pooling.options);
  if (op.outputs() == 1) return MoveChannelsFirst(maxima);
  return std::vector{MoveChannelsFirst(maxima), PositionsOfMaxima(op, pooling, x, maxima)};
}

Value ExpandAveragePool(const Invocation& op) {
  auto [kernel, options, overhang] = PoolingOf(op);
  Value x = MoveChannelsLast(op[0]);
  if (op.Flag("count_include_pad")) {
    Dims low(x.rank(), 0);
    Dims high(x.rank(), 0);
    for (size_t i = 0; i < kernel.size(); ++i) {
      low[i + 1] = std::exchange(options.low[i], 0);
      high[i + 1] = std::exchange(options.high[i], overhang[i]) - overhang[i];
    }
    x = PadOrCrop(x, low, high);
  }
  return MoveChannelsFirst(AveragePool(x, kernel, options));
}

Value Norm(const Invocation& op, Value x, const Dims& axes, KeepDims keep) {
  const int64_t p = op.Int("p", 2);
  if (p < 1) FailAsUnsupported("p", std::to_string(p));
  const Value size = Abs(Widened(x));
  const Value norm = p == 2 ? Sqrt(Sum(Square(size), axes, keep))
                            : Pow(Sum(Pow(size, p), axes, keep), 1.0 / static_cast<double>(p));
  return As(norm, x.dtype());
}

Value ExpandLpPool(const Invocation& op) {
  const Pooling pooling = PoolingOf(op);
  const Value x = MoveChannelsLast(op[0]);
  const Windows windows(SizesOf(x), pooling.kernel, pooling.options);
  const Value patches = windows.Patches(x, Tensor::Zeros(x.dtype(), {}));
  return MoveChannelsFirst(Norm(op, patches, windows.TapAxes(), kDropDims));
}

// With the channels last, like the convolution that usually comes before it.
auto Global(Value (*reduce)(const Invocation&, Value, const Dims&)) {
  return [=](const Invocation& op) {
    RequireMinimumRank(op[0].type(), 2);
    return MoveChannelsFirst(reduce(op, MoveChannelsLast(op[0]), AxisRange(1, op[0].rank() - 1)));
  };
}

Value ExpandMaxUnpool(const Invocation& op) {
  Sizes sizes = SizesOf(op[0]);
  const auto window =
      WindowOver(op, SpatialSizes(op[0], "the input"), op.Get<Dims>("kernel_shape"));
  for (size_t i = 2; const WindowAxis& axis : window) {
    sizes[i] =
        ElementCount(Sizes{sizes[i], axis.stride}) - axis.stride + axis.size - axis.low - axis.high;
    ++i;
  }
  // ONNX's own test numbers the positions within `sizes`, and PyTorch within `output_shape`.
  if (op.HasInput(2) && KnownSizes(op, 2) != sizes) {
    Fail("unsupported-op",
         "the ONNX op `MaxUnpool` is not supported with an `output_shape` other than %s, as "
         "runtimes disagree on what its indices then mean",
         ToString(sizes));
  }
  return Reshape(Scatter(Zeros(op, op[0].dtype(), {ElementCount(sizes)}), op[1], op[0]), sizes);
}

const bool kRegistered = RegisterOnnxOps({
    {"MaxPool", 1, "T -> T, i64",
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", ExpandMaxPool},
    {"AveragePool", 1, "T -> T",
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", ExpandAveragePool},
    {"LpPool", 2, "T -> T", "auto_pad ceil_mode dilations kernel_shape p pads strides",
     ExpandLpPool},
    {"GlobalAveragePool", 1, "T -> T", "",
     Global([](const Invocation&, Value x, const Dims& axes) { return Mean(x, axes, kKeepDims); })},
    {"GlobalMaxPool", 1, "T -> T", "",
     Global([](const Invocation&, Value x, const Dims& axes) { return Max(x, axes, kKeepDims); })},
    {"GlobalLpPool", 2, "T -> T", "p", Global([](const Invocation& op, Value x, const Dims& axes) {
       return Norm(op, x, axes, kKeepDims);
     })},
    {"MaxUnpool", 9, "T, i64, i64? -> T", "kernel_shape pads strides", ExpandMaxUnpool},
});

}  // namespace
}  // namespace sluice::onnx
