// Pooling over regions of interest, each a row (x1, y1, x2, y2).

#include <algorithm>
#include <array>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/interpolation.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

Value Counting(const Invocation& op, int64_t count, DType dtype) {
  return Cast(primitive::Iota(op.store, ElementCount(Dims{count})), dtype);
}

// Along one axis. The values broadcast to [regions, bins, samples].
struct Samples {
  Value position;
  Value count;  // In each bin. All regions get room for as many as any has.
  Value is_used;
};

Samples SamplesAlong(const Invocation& op, Value from, Value to, int64_t bins) {
  const bool half_pixel =
      op.opset() >= 16 && op.Choice("coordinate_transformation_mode",
                                    {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto scaled = [&](Value x) {
    return (AlignedAt(x, 0, 3) * op.Float("spatial_scale", 1)) - (half_pixel ? 0.5 : 0);
  };
  const Value start = scaled(from);
  const Value length = scaled(to) - start;
  const Value bin = (half_pixel ? length : Maximum(length, 1)) / bins;
  int64_t most = op.Int("sampling_ratio", 0);
  const Value count = most > 0 ? ZerosLike(bin) + most : Maximum(Ceil(bin), 0);
  if (most <= 0) most = std::max<int64_t>(op.Known(Cast(Max(count), kI64)).item<int64_t>(), 1);
  const Value sample = Counting(op, most, bin.dtype());
  const Value bin_start = start + (ExpandDims(Counting(op, bins, bin.dtype()), 1) * bin);
  return {bin_start + ((sample + 0.5) * bin / Maximum(count, 1)), count, sample < count};
}

// [regions, bins, n] along the rows or the columns, within [regions, rows, n, columns, n].
Value Placed(int axis, Value x) {
  return axis == 0 ? AlignedAt(x, 0, 5) : ExpandDims(ExpandDims(x, 1), 1);
}

// Up to a pixel outside, the edge counts. Further out there are zeros.
Value WithinImage(Value position, Size extent) {
  const Value end = primitive::SizeLike(position, extent);
  return Where((position >= -1) & (position <= end), Clip(position, 0, end - 1), -2);
}

// What a bin's mean takes of each pixel along one axis. Samples whose number follows the bin's size
// are at most a pixel apart, so that they share their neighbours.
Tap SharesOfPixels(const Invocation& op, const Samples& samples, Size extent) {
  const Value position = Where(samples.is_used, WithinImage(samples.position, extent), -2);
  const Value count = Maximum(samples.count, 1);
  if (op.Int("sampling_ratio", 0) > 0) {
    const Taps taps = LinearTaps(position);
    return {primitive::Concat({taps[0].index, taps[1].index}, 2),
            Where(primitive::Concat({position, position}, 2) >= 0,
                  primitive::Concat({taps[0].weight, taps[1].weight}, 2) / count, 0)};
  }
  const Value first = Floor(
      Clip(Min(samples.position, 2, kKeepDims), 0, primitive::SizeLike(position, extent) - 1));
  const Value index = first + Counting(op, position.shape()[2].size() + 1, position.dtype());
  const Value distance = Abs(ExpandDims(position, 2) - ExpandDims(index, 3));
  return {index, Sum(Maximum(1 - distance, 0), 3) / count};
}

Value MeanOfSamples(const Invocation& op, Value image, const std::array<Samples, 2>& samples) {
  const Sizes extents = SizesOf(image);
  const Tap rows = SharesOfPixels(op, samples[0], extents[1]);
  const Tap columns = SharesOfPixels(op, samples[1], extents[2]);
  const Value row =
      (AlignedAt(op[2], 0, 3) * primitive::SizeLike(op[2], extents[1])) + Cast(rows.index, kI64);
  const Value pixel =
      Placed(0, row * primitive::SizeLike(row, extents[2])) + Placed(1, Cast(columns.index, kI64));
  const Value weight = ExpandDims(Placed(0, rows.weight) * Placed(1, columns.weight), -1);
  Sizes sizes = SizesOf(pixel);
  const Value picked = primitive::Gather(
      primitive::Reshape(image, {1, 1, extents[0] * extents[1] * extents[2], extents[3]}),
      primitive::Reshape(pixel, {1, ElementCount(sizes)}));
  sizes.push_back(extents[3]);
  return Sum(Where(weight > 0, Reshape(picked, sizes) * weight, 0), {2, 4});
}

// The standard takes the largest of the weighted pixels, not of the interpolated values.
Value LargestOfSamples(const Invocation& op, Value image, const std::array<Samples, 2>& samples) {
  Sizes sizes = BroadcastShapes(Placed(0, samples[0].position).shape(),
                                Placed(1, samples[1].position).shape())
                    .symbolic_sizes();
  const auto flat = [&](Value x) {
    return primitive::Reshape(BroadcastToSizes(x, sizes), {1, ElementCount(sizes)});
  };
  std::vector<Taps> axes = {NearestTaps(flat(AlignedAt(Cast(op[2], image.dtype()), 0, 5)))};
  for (int axis = 0; axis < 2; ++axis) {
    const Value position = WithinImage(samples[axis].position, SizeAt(image, axis + 1));
    axes.push_back(LinearTaps(flat(Placed(axis, position))));
  }
  const Value is_used =
      ExpandDims(Placed(0, samples[0].is_used) & Placed(1, samples[1].is_used), -1);
  const std::vector<Value> terms = WeightedPixels(ExpandDims(image, 0), axes);
  const Value values = Maximum(Maximum(terms[0], terms[1]), Maximum(terms[2], terms[3]));
  sizes.push_back(SizeAt(image, 3));
  const Value largest =
      Max(Where(is_used, Reshape(values, sizes), LowestValue(image.dtype())), {2, 4});
  return Where(ExpandDims(samples[0].count * samples[1].count, -1) > 0, largest, 0);
}

Value ExpandRoiAlign(const Invocation& op) {
  const Value image = Widened(MoveChannelsLast(OfRank(op[0], 4, "the input")));
  const Size regions = SizeAt(OfRank(op[2], 1, "the batch indices"), 0);
  const Value corners = Widened(OfSizes(op[1], {regions, 4}, "the regions"));
  primitive::AssertInRange(op[2], SizeAt(image, 0));
  if (Product(SizesOf(image), 0, 3) == 0)
    Fail("shape-mismatch", "an image of no pixels cannot be sampled");
  const std::array samples = {
      SamplesAlong(op, At(corners, 1, 1), At(corners, 1, 3), op.Int("output_height", 1)),
      SamplesAlong(op, At(corners, 1, 0), At(corners, 1, 2), op.Int("output_width", 1))};
  const Value pooled = op.Choice("mode", {"avg", "max"}) == "avg"
                           ? MeanOfSamples(op, image, samples)
                           : LargestOfSamples(op, image, samples);
  return As(MoveChannelsFirst(pooled), op[0].dtype());
}

// The pixels that each bin covers along one axis: [regions, bins], as i64.
struct Coverage {
  Value first;
  Value end;

  // The pixel so far into each bin, or its last.
  Value At(Value offset) const { return Minimum(first + offset, end - 1); }
};

Coverage CoverageOf(const Invocation& op, Value from, Value to, int64_t bins, Size extent) {
  const auto pixel = [&](Value x) {
    const Value scaled = ExpandDims(x, 1) * op.Float("spatial_scale", 1);
    return Sign(scaled) * Floor(Abs(scaled) + 0.5);
  };
  const Value start = pixel(from);
  const Value size = Maximum(pixel(to) - start + 1, 1) / bins;
  const Value bin = Counting(op, bins, size.dtype());
  const auto within = [&](Value offset) {
    return Clip(Cast(start + offset, kI64), 0, primitive::SizeValue(op.store, extent));
  };
  return {within(Floor(bin * size)), within(Ceil((bin + 1) * size))};
}

// Here a region starts with the number of its image. A loop goes through the largest bin, a patch
// at a time, and smaller bins see their last pixels again.
Value ExpandMaxRoiPool(const Invocation& op) {
  constexpr int64_t kPatch = 3;
  const Value image = MoveChannelsLast(OfRank(op[0], 4, "the input"));
  const Sizes sizes = SizesOf(image);
  const Size count = SizeAt(OfRank(op[1], 2, "the regions"), 0);
  const Value regions = Widened(OfSizes(op[1], {count, 5}, "the regions"));
  const auto& bins = op.Get<Dims>("pooled_shape");
  if (bins.size() != 2) FailAsUnsupported("pooled_shape", ToString(bins));
  const Coverage rows = CoverageOf(op, At(regions, 1, 2), At(regions, 1, 4), bins[0], sizes[1]);
  const Coverage columns = CoverageOf(op, At(regions, 1, 1), At(regions, 1, 3), bins[1], sizes[2]);
  const Value sources = Cast(At(regions, 1, 0), kI64);
  primitive::AssertInRange(sources, sizes[0]);
  const Sizes result = {count, bins[0], bins[1], sizes[3]};
  if (ElementCount(sizes) == 0) return MoveChannelsFirst(primitive::Filled(image, 0, result));

  const auto patches = [](const Coverage& axis) {
    return Maximum(Max(axis.end - axis.first), 1) + (kPatch - 1);
  };
  const Value across = FloorDiv(patches(columns), kPatch);
  const Value steps = across * FloorDiv(patches(rows), kPatch);
  const Value table = primitive::Reshape(image, {1, 1, Product(sizes, 0, 3), sizes[3]});
  const Value lowest = primitive::Filled(image, LowestValue(image.dtype()), result);
  primitive::LoopBuilder loop(op.Constant(true));
  const Value before = loop.Carry(lowest);
  const Value down = FloorDiv(loop.iteration(), across);
  Value largest = before;
  for (int64_t tap = 0; tap < kPatch * kPatch; ++tap) {
    const Value row = rows.At((down * kPatch) + (tap / kPatch)) +
                      (ExpandDims(sources, 1) * primitive::SizeLike(sources, sizes[1]));
    const Value column =
        columns.At(((loop.iteration() - (down * across)) * kPatch) + (tap % kPatch));
    const Value pixels =
        (ExpandDims(row, 2) * primitive::SizeLike(row, sizes[2])) + ExpandDims(column, 1);
    largest = Maximum(
        largest,
        primitive::Reshape(
            primitive::Gather(table, primitive::Reshape(pixels, {1, count * bins[0] * bins[1]})),
            result));
  }
  loop.SetSuccessor(before, largest);
  loop.Finish(loop.iteration() + 1 < steps);
  const Value has_pixels =
      ExpandDims(rows.first < rows.end, 2) & ExpandDims(columns.first < columns.end, 1);
  return MoveChannelsFirst(Where(ExpandDims(has_pixels, 3), loop.ResultOf(before), 0));
}

const bool kRegistered = RegisterOnnxOps({
    {"RoiAlign", 10, "T, T, i64 -> T",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     ExpandRoiAlign},
    {"MaxRoiPool", 1, "T, T -> T", "pooled_shape spatial_scale", ExpandMaxRoiPool},
});

}  // namespace
}  // namespace sluice::onnx
