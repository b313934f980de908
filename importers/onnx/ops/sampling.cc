// Ops that read an image at a grid of positions, and the one that makes such a grid.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/windows.h"
#include "ops/by_sizes.h"
#include "ops/einsum.h"
#include "ops/image.h"
#include "ops/interpolation.h"
#include "ops/matmul.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// 0, 1, 2, ... along one of `rank` axes.
Value Counting(const Invocation& op, Size count, DType dtype, int axis, int rank) {
  return AlongAxis(Cast(primitive::Iota(op.store, count), dtype), axis, rank);
}

Value ExpandGridSample(const Invocation& op) {
  SpatialSizes(op[0], "the input");
  const std::string_view mode =
      op.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = op.Choice("padding_mode", {"zeros", "border", "reflection"});
  GridSampleOptions options = {.align_corners = op.Flag("align_corners")};
  if (mode == "nearest") options.sampling = Sampling::kNearest;
  if (mode.ends_with("cubic")) options.sampling = Sampling::kCubic;
  if (padding == "border") options.outside = Outside::kBorder;
  if (padding == "reflection") options.outside = Outside::kReflection;
  const Value image = Widened(MoveChannelsLast(op[0]));
  return As(MoveChannelsFirst(GridSample(image, As(op[1], image.dtype()), options)), op[0].dtype());
}

Value ExpandAffineGrid(const Invocation& op) {
  const Sizes image = KnownSizes(op, 1);
  if (image.size() < 3)
    Fail("invalid-argument", "the size %s has no spatial axes", ToString(image));
  const Sizes extents(image.begin() + 2, image.end());
  const int count = static_cast<int>(extents.size());
  const Value theta = Widened(OfSizes(op[0], {image[0], count, count + 1}, "`theta`"));
  std::vector<Operand> coordinates;
  for (int axis = count - 1; axis >= 0; --axis) {
    const Size extent = extents[axis];
    const Size span = op.Flag("align_corners") ? std::max<Size>(extent - 1, 1) : extent;
    const Value steps = Counting(op, extent, theta.dtype(), axis, count);
    coordinates.emplace_back(BroadcastToSizes(
        ((2 * steps) + (1 - primitive::SizeLike(steps, extent))) / primitive::SizeLike(steps, span),
        extents));
  }
  coordinates.emplace_back(OnesLike(coordinates[0].value()));
  const Value points =
      primitive::Reshape(Stack(coordinates, -1), {ElementCount(extents), count + 1});
  Sizes sizes = extents;
  sizes.insert(sizes.begin(), image[0]);
  sizes.push_back(count);
  return As(Reshape(MatMul(points, SwapAxes(theta)), sizes), op[0].dtype());
}

// Samples the input under each tap of each window, and multiplies those patches by the filter.
Value ExpandDeformConv(const Invocation& op) {
  const Sizes extents = SpatialSizes(op[0], "the input");
  const Dims kernel = KernelOf(op, op[1]);
  const auto window = WindowOver(op, extents, kernel);
  const int count = static_cast<int>(extents.size());
  const Size batch = SizeAt(op[0], 0);
  const int64_t channels = op[0].shape()[1].size();
  const int64_t outputs = op[1].shape()[0].size();
  const int64_t groups = op.Int("group", 1);
  const int64_t fields = op.Int("offset_group", 1);
  if (groups < 1 || fields < 1 || channels % fields != 0 || outputs % groups != 0 ||
      ElementCount(Dims{op[1].shape()[1].size(), groups}) != channels) {
    Fail("shape-mismatch", "the input %s and the filter %s do not fit %d groups and %d of offsets",
         ToString(op[0].type()), ToString(op[1].type()), groups, fields);
  }
  Sizes spots;
  for (int i = 0; i < count; ++i) spots.push_back(window[i].Positions(extents[i]));
  const auto over_spots = [&](Sizes leading) {
    leading.insert(leading.end(), spots.begin(), spots.end());
    return leading;
  };
  const int64_t taps = ElementCount(kernel);
  const Size places = ElementCount(spots);
  const Size images = ElementCount(Sizes{batch, fields});

  const Sizes offset_sizes = over_spots({batch, ElementCount(Dims{fields, taps, count})});
  const Value offsets = primitive::Reshape(Widened(OfSizes(op[2], offset_sizes, "the offsets")),
                                           {images, taps, count, places});
  std::vector<Taps> axes;
  for (int i = 0; i < count; ++i) {
    const Value tap = Counting(op, kernel[i], offsets.dtype(), i, 2 * count);
    const Value spot = Counting(op, spots[i], offsets.dtype(), count + i, 2 * count);
    const Value regular = (tap * window[i].dilation) + (spot * window[i].stride) - window[i].low;
    const Value position =
        primitive::Reshape(BroadcastToSizes(regular, over_spots(kernel)), {taps, places}) +
        At(offsets, 2, i);
    axes.push_back(LinearTaps(primitive::Reshape(position, {images, taps * places})));
  }
  Sizes image_sizes = {images, channels / fields};
  image_sizes.insert(image_sizes.end(), extents.begin(), extents.end());
  Value patches = Interpolate(MoveChannelsLast(Reshape(Widened(op[0]), image_sizes)), axes);
  if (op.HasInput(4)) {
    const Value mask = OfSizes(op[4], over_spots({batch, fields * taps}), "the mask");
    patches *= primitive::Reshape(Widened(mask), {images, taps * places, 1});
  }
  const int64_t depth = channels / groups * taps;
  Value y = Einsum("god,bgdp->bgop",
                   {Reshape(Widened(op[1]), {groups, outputs / groups, depth}),
                    primitive::Reshape(SwapAxes(patches), {batch, groups, depth, places})});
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
