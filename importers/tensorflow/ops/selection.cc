// Ops whose results have as many elements as the data calls for.

#include "ops/selection_by_data.h"

#include <algorithm>

#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

// To TensorFlow every NaN is different, so a row that has one gets a key of its own.
DistinctRows DistinctInOrder(const Expansion& op, Value keys) {
  if (IsFloat(keys.dtype())) {
    const Value positions = ExpandDims(Cast(Positions(keys, 0), kF64), 1);
    keys = Concat({Cast(keys, kF64), Where(Any(IsNan(keys), 1, kKeepDims), positions, -1)}, 1);
  }
  return FindDistinctRows(op, keys, /*sorted=*/false);
}

Value AsIndices(const Expansion& op, Value numbers) {
  return Cast(numbers, IndexType(op, "out_idx"));
}

Values UniqueAlong(const Expansion& op, int axis) {
  const Sizes sizes = SizesOf(SwapAxes(op[0], 0, axis));
  const auto [firsts, counts, inverse] = DistinctInOrder(
      op,
      primitive::Reshape(SwapAxes(op[0], 0, axis), {sizes[0], Product(sizes, 1, sizes.size())}));
  return std::vector{GatherSelected(op[0], firsts, axis), AsIndices(op, inverse),
                     AsIndices(op, counts)};
}

Values ExpandUnique(const Expansion& op) {
  OfRank(op[0], 1, "the input");
  return UniqueAlong(op, 0);
}

// Along an axis, or without one, of a vector.
Values ExpandUniqueSlices(const Expansion& op) {
  if (ElementCount(SizesOf(op[1])) == 0 || op[0].rank() == 1) return ExpandUnique(op);
  return UniqueAlong(op, NormalizeAxis(KnownInteger(op, 1, "the axis"), op[0].rank()));
}

Values ExpandListDiff(const Expansion& op) {
  const Size unwanted = SizeAt(OfRank(op[1], 1, "the second list"), 0);
  const Value both = Concat({op[1], OfRank(op[0], 1, "the first list")}, 0);
  const DistinctRows all = DistinctInOrder(op, ExpandDims(both, 1));
  const Value firsts =
      GatherSelected(all.firsts, SliceBySizes(all.inverse, 0, unwanted, SizeAt(both, 0)));
  const Value kept = TruePositions(op, firsts >= primitive::SizeLike(firsts, unwanted));
  return std::vector{GatherSelected(op[0], kept), AsIndices(op, kept)};
}

// It may have any number of sizes that depend on data, so the host makes one pass for all.
Values ExpandPartition(const Expansion& op) {
  const int64_t count = op.Get<int64_t>("num_partitions");
  RequireMinimumRank(op[0].type(), op[1].rank(), "the data");
  Dims sizes = SizesOf(op[0]);
  OfSizes(op[1], Dims(sizes.begin(), sizes.begin() + op[1].rank()), "the partitions");
  sizes.erase(sizes.begin(), sizes.begin() + op[1].rank());
  sizes.insert(sizes.begin(), ElementCount(SizesOf(op[1])));
  const Tensor partitions = op.Known(op[1]);
  std::vector<Dims> members(std::max<int64_t>(count, 0));
  for (int64_t i = 0; const int32_t part : partitions.data<int32_t>()) {
    if (part < 0 || part >= count) {
      primitive::AssertInRange(op[1], count);
      break;
    }
    members[part].push_back(i++);
  }
  Values parts;
  for (const Dims& positions : members)
    parts.push_back(GatherSelected(primitive::Reshape(op[0], sizes),
                                   op.store.FromHost(Tensor::Vector(positions))));
  return parts;
}

// Where the samples of each box lie along one axis of the image: [boxes, samples].
Value SamplePoints(const Expansion& op, int axis, int64_t samples) {
  const Value last = primitive::SizeValue(op.store, SizeAt(op[0], axis + 1) - 1, kF32);
  const Value from = Slice(op[1], 1, {axis, axis + 1});
  const Value to = Slice(op[1], 1, {axis + 2, axis + 3});
  if (samples == 1) return 0.5 * (from + to) * last;
  return (from * last) +
         (Cast(primitive::Iota(op.store, samples), kF32) * ((to - from) * last / (samples - 1)));
}

Value ExpandCropAndResize(const Expansion& op) {
  const Sizes image = SizesOf(OfRank(op[0], 4, "the images"));
  const Size count = SizeAt(OfRank(op[2], 1, "the box indices"), 0);
  OfSizes(op[1], {count, 4}, "the boxes");
  const Dims crop = KnownIntegers(op, 3, 2, "the crop size");
  if (std::min(crop[0], crop[1]) < 1 || image[1] < 1 || image[2] < 1)
    Fail("invalid-argument", "cannot crop %s from %s", ToString(crop), ToString(image));
  const auto method = op.attributes.GetOr<std::string>("method", "bilinear");
  if (method != "bilinear" && method != "nearest") FailAsUnsupported("method", method);
  if (count == 0) return Zeros(op, kF32, {0, crop[0], crop[1], image[3]});
  primitive::AssertInRange(op[2], image[0]);

  const Value y = primitive::Reshape(SamplePoints(op, 0, crop[0]), {count, crop[0], 1, 1});
  const Value x = primitive::Reshape(SamplePoints(op, 1, crop[1]), {count, 1, crop[1], 1});
  const Value pixels =
      primitive::Reshape(Cast(op[0], kF32), {1, 1, Product(image, 0, 3), image[3]});
  const Value height = primitive::SizeValue(op.store, image[1]);
  const Value width = primitive::SizeValue(op.store, image[2]);
  const auto at = [&](Value row, Value column) {
    const Value first_row = primitive::Reshape(Cast(op[2], kI64), {count, 1, 1, 1}) * height;
    const Value positions = ((first_row + Cast(row, kI64)) * width) + Cast(column, kI64);
    return primitive::Reshape(
        primitive::Gather(pixels, primitive::Reshape(positions, {1, count * crop[0] * crop[1]})),
        {count, crop[0], crop[1], image[3]});
  };
  const auto between = [](Value low, Value high, Value point) {
    return low + ((high - low) * (point - Floor(point)));
  };
  const auto along_row = [&](Value row) { return between(at(row, Floor(x)), at(row, Ceil(x)), x); };
  const Value samples = method == "nearest" ? at(Floor(y + 0.5), Floor(x + 0.5))
                                            : between(along_row(Floor(y)), along_row(Ceil(y)), y);
  const Value is_inside =
      (y >= 0) & (y <= Cast(height - 1, kF32)) & (x >= 0) & (x <= Cast(width - 1, kF32));
  return Where(is_inside, samples, op.attributes.GetOr("extrapolation_value", 0.0));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Where", "T=bool -> i64",
     [](const Expansion& op) { return SwapAxes(TrueCoordinates(op, Cast(op[0], kBool))); }},
    {"Unique", "T -> y:T, idx:out_idx=i32", ExpandUnique},
    {"UniqueWithCounts", "T -> y:T, idx:out_idx=i32, count:out_idx=i32", ExpandUnique},
    {"UniqueV2", "T, Taxis -> y:T, idx:out_idx=i32", ExpandUniqueSlices},
    {"UniqueWithCountsV2", "T, Taxis -> y:T, idx:out_idx=i32, count:out_idx=i32",
     ExpandUniqueSlices},
    {"ListDiff", "T, T -> out:T, idx:out_idx=i32", ExpandListDiff},
    {"DynamicPartition", "T, i32 -> num_partitions*T", ExpandPartition},
    {"CropAndResize", "T, f32, i32, i32 -> f32", ExpandCropAndResize},
});

}  // namespace
}  // namespace sluice::tensorflow
