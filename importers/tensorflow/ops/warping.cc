// Projective transforms of images.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Value Truncated(Value x) { return Where(x < 0, Ceil(x), Floor(x)); }

// Where a position beyond the ends of an axis reads instead.
Value Folded(Value position, int64_t extent, const std::string& mode) {
  if (mode == "CONSTANT") return position;
  Value folded = position;
  if (mode == "REFLECT") {
    const Value within = position - (2 * extent * Truncated(position / (2 * extent)));
    folded = Where(position < 0, Where(within < -extent, within + (2 * extent), -within - 1),
                   Where(within >= extent, (2 * extent) - within - 1, within));
  } else if (mode == "WRAP") {
    const Value turns = Truncated(position / std::max<int64_t>(extent - 1, 1));
    folded = Where(position > extent - 1, position - (extent * turns),
                   Where(position < 0, position + (extent * (1 - turns)), position));
  } else if (mode != "NEAREST") {
    FailAsUnsupported("fill_mode", mode);
  }
  return Clip(folded, 0, extent - 1);
}

// Each transform is the first eight entries of a matrix that maps the result's pixels to the
// image's.
Value ExpandTransform(const Expansion& op) {
  const Size batch = SizeAt(OfRank(op[0], 4, "the images"), 0);
  const Dims image = Sizes{SizeAt(op[0], 1), SizeAt(op[0], 2), SizeAt(op[0], 3)};
  const Size count = SizeAt(OfRank(op[1], 2, "the transforms"), 0);
  OfSizes(op[1], {count == 1 ? count : batch, 8}, "the transforms");
  const Dims size =
      op.inputs.size() > 2 ? KnownIntegers(op, 2, 2, "the size") : Dims{image[0], image[1]};
  if (std::min({size[0], size[1], image[0], image[1]}) < 1)
    Fail("invalid-argument", "cannot make %s pixels from %s", ToString(size),
         ToString(SizesOf(op[0])));
  const DType dtype = op[0].dtype();
  const Value fill =
      Cast(op.inputs.size() > 3 ? OfRank(op[3], 0, "the fill value") : op.Constant(0), dtype);

  const std::vector<Value> entries = Split(primitive::Reshape(op[1], {count, 8, 1, 1}), 1, 8);
  const Value row = AlongAxis(Cast(primitive::Iota(op.store, size[0]), kF32), 1, 4);
  const Value column = AlongAxis(Cast(primitive::Iota(op.store, size[1]), kF32), 2, 4);
  const auto product = [&](int first) {
    return (entries[first] * column) + (entries[first + 1] * row);
  };
  const Value depth = product(6) + 1;
  const auto mode = op.attributes.GetOr<std::string>("fill_mode", "CONSTANT");
  const Value x = Folded((product(0) + entries[2]) / depth, image[1], mode);
  const Value y = Folded((product(3) + entries[5]) / depth, image[0], mode);

  const Value pixels = primitive::Reshape(op[0], {batch, 1, image[0] * image[1], image[2]});
  const auto at = [&](Value top, Value left) {
    const Value positions = BroadcastToSizes((Cast(top, kI64) * image[1]) + Cast(left, kI64),
                                             {batch, size[0], size[1], 1});
    const Value read =
        primitive::Gather(pixels, primitive::Reshape(positions, {batch, ElementCount(size)}));
    return Where((top >= 0) & (top < image[0]) & (left >= 0) & (left < image[1]),
                 primitive::Reshape(read, {batch, size[0], size[1], image[2]}), fill);
  };
  const auto& interpolation = op.Get<std::string>("interpolation");
  if (interpolation == "NEAREST") {
    const auto nearest = [](Value position) { return Sign(position) * Floor(Abs(position) + 0.5); };
    return Where(Equal(depth, 0), fill, at(nearest(y), nearest(x)));
  }
  if (interpolation != "BILINEAR") FailAsUnsupported("interpolation", interpolation);
  const auto between = [](Value position, const auto& read) {
    const Value low = Floor(position);
    return ((low + 1 - position) * read(low)) + ((position - low) * read(low + 1));
  };
  const Value blend = between(y, [&](Value top) {
    return between(x, [&](Value left) { return Cast(at(top, left), kF32); });
  });
  return Where(Equal(depth, 0), fill, Cast(blend, dtype));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"ImageProjectiveTransform", "dtype, f32 -> dtype", ExpandTransform},
    {"ImageProjectiveTransformV2", "dtype, f32, i32 -> dtype", ExpandTransform},
    {"ImageProjectiveTransformV3", "dtype, f32, i32, f32 -> dtype", ExpandTransform},
});

}  // namespace
}  // namespace sluice::tensorflow
