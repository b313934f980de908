// Resizing, local response normalisation, and moves between space, depth and batch.

#include "ops/image.h"

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/ops/windows.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Value Resized(const Expansion& op, Value x, Interpolation interpolation) {
  const bool corners = op.attributes.GetOr("align_corners", false);
  const bool centres = op.attributes.GetOr("half_pixel_centers", false);
  if (corners && centres) {
    Fail("invalid-argument", "`align_corners` and `half_pixel_centers` cannot both be set");
  }
  ResizeOptions options = {interpolation, PixelGrid::kOrigin};
  if (corners) options.grid = PixelGrid::kCorners;
  if (centres) options.grid = PixelGrid::kCentres;
  OfSizes(op[1], {2}, "the size");
  return ResizeToSizes(x, SymbolicIntegers(op, 1, "the size"), options);
}

Value ExpandLrn(const Expansion& op) {
  return LocalResponseNormalization(OfRank(op[0], 4, "the input"),
                                    {.radius = op.attributes.GetOr<int64_t>("depth_radius", 5),
                                     .bias = op.attributes.GetOr("bias", 1.0),
                                     .alpha = op.attributes.GetOr("alpha", 1.0),
                                     .beta = op.attributes.GetOr("beta", 0.5)});
}

template <Value (*kMove)(Value, int64_t, Location)>
Value ExpandDepthMove(const Expansion& op) {
  const Value x = Image(op, 0, 4, "the input");
  return FromChannelsLast(op, kMove(x, op.Get<int64_t>("block_size"), {}));
}

// The arguments of a move between space and batch.
struct Blocks {
  Dims sizes;       // For each axis that is cut into blocks, from axis 1 on.
  Margins margins;  // For the same axes.
};

// The older ops have one size, for two axes, as an attribute.
Blocks BlocksOf(const Expansion& op) {
  Dims sizes = op.inputs.size() == 2 ? Dims(2, op.Get<int64_t>("block_size"))
                                     : KnownIntegers(op, 1, "the block shape");
  if (ElementCount(sizes) == 0) {
    Fail("invalid-argument", "the block shape %s is empty", ToString(sizes));
  }
  RequireMinimumRank(op[0].type(), static_cast<int>(sizes.size()) + 1, "the input");
  return {sizes, KnownMargins(op, op.inputs.size() - 1, std::ssize(sizes), "the margins")};
}

// [batch, (outer, block)..., rest...] becomes [block..., batch, outer..., rest...].
Value ExpandSpaceToBatch(const Expansion& op) {
  auto [blocks, margins] = BlocksOf(op);
  const int64_t count = std::ssize(blocks);
  for (Sizes* side : {&margins.low, &margins.high}) {
    side->insert(side->begin(), 0);
    side->resize(op[0].rank(), 0);
  }
  const Value padded = PadBySizes(op[0], margins.low, margins.high, 0);
  Sizes sizes = SizesOf(padded);
  Sizes view = {sizes[0]};
  Dims order;
  for (int64_t axis = 1; axis <= count; ++axis) {
    const int64_t block = blocks[axis - 1];
    if (sizes[axis] % block != 0) {
      Fail("shape-mismatch", "with its padding, axis %d has %s, which is not a multiple of %d",
           axis, CountOf(sizes[axis], "element"), block);
    }
    sizes[axis] /= block;
    view.insert(view.end(), {sizes[axis], block});
    order.push_back(2 * axis);
  }
  view.push_back(Product(sizes, count + 1, sizes.size()));
  order.push_back(0);
  for (int64_t i = 0; i <= count; ++i) order.push_back((2 * i) + 1);
  sizes[0] = ElementCount(Sizes{sizes[0], ElementCount(blocks)});
  return Reshape(Transpose(Reshape(padded, view), order), sizes);
}

Value ExpandBatchToSpace(const Expansion& op) {
  const auto [blocks, crops] = BlocksOf(op);
  const int64_t count = std::ssize(blocks);
  Sizes sizes = SizesOf(op[0]);
  if (sizes[0] % ElementCount(blocks) != 0) {
    Fail("shape-mismatch", "the batch of %s does not divide into blocks of %s",
         ToString(op[0].type()), ToString(blocks));
  }
  sizes[0] /= ElementCount(blocks);
  Sizes view = blocks;
  view.insert(view.end(), sizes.begin(), sizes.begin() + count + 1);
  view.push_back(Product(sizes, count + 1, sizes.size()));
  Dims order = {count};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {count + 1 + i, i});
    sizes[i + 1] = ElementCount(Sizes{sizes[i + 1], blocks[i]});
  }
  order.push_back((2 * count) + 1);
  Value x = Reshape(Transpose(Reshape(op[0], view), order), sizes);
  for (int64_t i = 0; i < count; ++i) {
    const Size stop = sizes[i + 1] - crops.high[i];
    if (stop < crops.low[i]) {
      Fail("shape-mismatch", "cannot crop %d and %d from an axis of %s", int64_t{crops.low[i]},
           int64_t{crops.high[i]}, CountOf(sizes[i + 1], "element"));
    }
    x = SliceBySizes(x, i + 1, crops.low[i], stop);
  }
  return x;
}

const bool kRegistered = RegisterTensorFlowOps({
    {"ResizeBilinear", "T, i32 -> f32",
     [](const Expansion& op) { return Resized(op, Cast(op[0], kF32), Interpolation::kLinear); }},
    {"ResizeNearestNeighbor", "T, i32 -> T",
     [](const Expansion& op) { return Resized(op, op[0], Interpolation::kNearest); }},
    {"LRN", "T -> T", ExpandLrn},

    {"SpaceToDepth", "T -> T", ExpandDepthMove<SpaceToDepth>},
    {"DepthToSpace", "T -> T", ExpandDepthMove<DepthToSpace>},
    {"SpaceToBatch", "T, Tpaddings -> T", ExpandSpaceToBatch},
    {"SpaceToBatchND", "T, Tblock_shape, Tpaddings -> T", ExpandSpaceToBatch},
    {"BatchToSpace", "T, Tidx -> T", ExpandBatchToSpace},
    {"BatchToSpaceND", "T, Tblock_shape, Tcrops -> T", ExpandBatchToSpace},
});

}  // namespace
}  // namespace sluice::tensorflow
