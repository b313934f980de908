// Ops that read an image at a grid of positions, and the one that makes such a grid.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/interpolation.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/windows.h"
#include "ops/einsum.h"
#include "ops/matmul.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// 0, 1, 2, ... along one of `rank` axes.
Value Counting(const Invocation& op, int64_t count, DType dtype, int axis, int rank) {
  return AlongAxis(Cast(primitive::Iota(op.store, count), dtype), axis, rank);
}

// The mirror stands on the outermost pixels if the corners are aligned, and else just beyond them.
Value Reflected(Value index, int64_t extent, bool align_corners) {
  if (extent == 1) return ZerosLike(index);
  const int64_t period = 2 * (align_corners ? extent - 1 : extent);
  const Value phase = FloorMod(index, period);
  return Where(phase < extent, phase, period - (align_corners ? 0 : 1) - phase);
}

// From coordinates in which the image spans [-1, 1].
Taps GridTaps(const Invocation& op, Value coordinates, int64_t extent) {
  const bool aligned = op.Flag("align_corners");
  const Value position =
      aligned ? (coordinates + 1) / 2 * (extent - 1) : (((coordinates + 1) * extent) - 1) / 2;
  const std::string_view mode =
      op.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const auto taps_of = mode.ends_with("cubic") ? CubicTaps : LinearTaps;
  Taps taps = mode == "nearest" ? NearestTaps(position) : taps_of(position);
  const std::string_view padding = op.Choice("padding_mode", {"zeros", "border", "reflection"});
  for (Tap& tap : taps) {
    if (padding == "border") tap.index = Clip(tap.index, 0, extent - 1);
    if (padding == "reflection") tap.index = Reflected(tap.index, extent, aligned);
  }
  return taps;
}

Value ExpandGridSample(const Invocation& op) {
  const Dims extents = SpatialSizes(op[0], "the input");
  const int64_t count = std::ssize(extents);
  const Value image = Widened(MoveChannelsLast(op[0]));
  Dims sizes = SizesOf(OfRank(op[1], image.rank(), "the grid"));
  sizes.front() = image.shape()[0].size();
  sizes.back() = count;
  const Value grid = Reshape(As(OfSizes(op[1], sizes, "the grid"), image.dtype()),
                             {sizes[0], Product(sizes, 1, count + 1), count});
  std::vector<Taps> axes;
  // A position has its innermost coordinate first.
  for (int64_t i = 0; i < count; ++i)
    axes.push_back(GridTaps(op, At(grid, 2, count - 1 - i), extents[i]));
  sizes.back() = image.shape()[-1].size();
  return As(MoveChannelsFirst(Reshape(Interpolate(image, axes), sizes)), op[0].dtype());
}

Value ExpandAffineGrid(const Invocation& op) {
  const Dims image = KnownSizes(op, 1);
  if (image.size() < 3)
    Fail("invalid-argument", "the size %s has no spatial axes", ToString(image));
  const Dims extents(image.begin() + 2, image.end());
  const int count = static_cast<int>(extents.size());
  const Value theta = Widened(OfSizes(op[0], {image[0], count, count + 1}, "`theta`"));
  std::vector<Operand> coordinates;
  for (int axis = count - 1; axis >= 0; --axis) {
    const int64_t extent = extents[axis];
    const int64_t span = op.Flag("align_corners") ? std::max<int64_t>(extent - 1, 1) : extent;
    const Value steps = Counting(op, extent, theta.dtype(), axis, count);
    coordinates.emplace_back(BroadcastTo(((2 * steps) + (1 - extent)) / span, extents));
  }
  coordinates.emplace_back(OnesLike(coordinates[0].value()));
  const Value points = Reshape(Stack(coordinates, -1), {ElementCount(extents), count + 1});
  Dims sizes = extents;
  sizes.insert(sizes.begin(), image[0]);
  sizes.push_back(count);
  return As(Reshape(MatMul(points, SwapAxes(theta)), sizes), op[0].dtype());
}

// Samples the input under each tap of each window, and multiplies those patches by the filter.
Value ExpandDeformConv(const Invocation& op) {
  const Dims extents = SpatialSizes(op[0], "the input");
  const Dims kernel = KernelOf(op, op[1]);
  const auto window = WindowOver(op, extents, kernel);
  const int count = static_cast<int>(extents.size());
  const int64_t batch = op[0].shape()[0].size();
  const int64_t channels = op[0].shape()[1].size();
  const int64_t outputs = op[1].shape()[0].size();
  const int64_t groups = op.Int("group", 1);
  const int64_t fields = op.Int("offset_group", 1);
  if (groups < 1 || fields < 1 || channels % fields != 0 || outputs % groups != 0 ||
      ElementCount(Dims{op[1].shape()[1].size(), groups}) != channels) {
    Fail("shape-mismatch", "the input %s and the filter %s do not fit %d groups and %d of offsets",
         ToString(op[0].type()), ToString(op[1].type()), groups, fields);
  }
  Dims spots;
  for (int i = 0; i < count; ++i) spots.push_back(window[i].Positions(extents[i]));
  const auto over_spots = [&](Dims leading) {
    leading.insert(leading.end(), spots.begin(), spots.end());
    return leading;
  };
  const int64_t taps = ElementCount(kernel);
  const int64_t places = ElementCount(spots);
  const int64_t images = ElementCount(Dims{batch, fields});

  const Dims offset_sizes = over_spots({batch, ElementCount(Dims{fields, taps, count})});
  const Value offsets =
      Reshape(Widened(OfSizes(op[2], offset_sizes, "the offsets")), {images, taps, count, places});
  std::vector<Taps> axes;
  for (int i = 0; i < count; ++i) {
    const Value tap = Counting(op, kernel[i], offsets.dtype(), i, 2 * count);
    const Value spot = Counting(op, spots[i], offsets.dtype(), count + i, 2 * count);
    const Value regular = (tap * window[i].dilation) + (spot * window[i].stride) - window[i].low;
    const Value position =
        Reshape(BroadcastTo(regular, over_spots(kernel)), {taps, places}) + At(offsets, 2, i);
    axes.push_back(LinearTaps(Reshape(position, {images, taps * places})));
  }
  Dims image_sizes = {images, channels / fields};
  image_sizes.insert(image_sizes.end(), extents.begin(), extents.end());
  Value patches = Interpolate(MoveChannelsLast(Reshape(Widened(op[0]), image_sizes)), axes);
  if (op.HasInput(4)) {
    const Value mask = OfSizes(op[4], over_spots({batch, fields * taps}), "the mask");
    patches *= Reshape(Widened(mask), {images, taps * places, 1});
  }
  const int64_t depth = channels / groups * taps;
  Value y = Einsum("god,bgdp->bgop", {Reshape(Widened(op[1]), {groups, outputs / groups, depth}),
                                      Reshape(SwapAxes(patches), {batch, groups, depth, places})});
  y = Reshape(y, over_spots({batch, outputs}));
  if (op.HasInput(3)) y += AlignedAt(Widened(OfSizes(op[3], {outputs}, "the bias")), 1, y.rank());
  return As(y, op[0].dtype());
}

const bool kRegistered = RegisterOnnxOps({
    {"GridSample", 16, "T, _ -> T", "align_corners mode padding_mode", ExpandGridSample},
    {"AffineGrid", 20, "T, i64 -> T", "align_corners", ExpandAffineGrid},
    {"DeformConv", 19, "T, T, T, T?, T? -> T",
     "dilations group kernel_shape offset_group pads strides", ExpandDeformConv},
});

}  // namespace
}  // namespace sluice::onnx
