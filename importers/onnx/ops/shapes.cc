// Ops that report a shape, or give the same elements another one.

#include <algorithm>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/image.h"
#include "ops/primitives/primitives.h"

namespace sluice::onnx {
namespace {

Value ExpandShape(const Invocation& op) {
  const Sizes sizes = SizesOf(op[0]);
  const int64_t rank = op[0].rank();
  const auto position = [&](int64_t given) {
    return sizes.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto start = position(op.Int("start", 0));
  return primitive::SizesValue(op.store,
                               Sizes(start, std::max(start, position(op.Int("end", rank)))));
}

Value ExpandReshape(const Invocation& op) {
  Sizes sizes = SymbolicIntegers(op, 1, "the shape");
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] != 0 || op.Flag("allowzero")) continue;
    if (axis >= op[0].rank()) {
      Fail("shape-mismatch", "the shape %s copies axis %d, which %s lacks", ToString(sizes), axis,
           ToString(op[0].type()));
    }
    sizes[axis] = SizeAt(op[0], axis);
  }
  return Reshape(op[0], sizes);
}

Value ExpandFlatten(const Invocation& op) {
  const int rank = op[0].rank();
  return AsMatrix(op[0], op.Int("axis", 1) == rank ? rank : op.Axis(1, rank));
}

Value ExpandSqueeze(const Invocation& op) {
  if (const Dims axes = op.IntsOrInput("axes", 1); !axes.empty()) {
    return Squeeze(op[0], axes);
  }
  Sizes sizes = SizesOf(op[0]);
  std::erase(sizes, 1);
  return Reshape(op[0], sizes);
}

Value ExpandUnsqueeze(const Invocation& op) {
  Dims axes = op.HasInput(1) ? KnownIntegers(op, 1, "`axes`") : op.Get<Dims>("axes");
  axes = NormalizeAxes(axes, op[0].rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  Sizes sizes = SizesOf(op[0]);
  for (const int64_t axis : axes) sizes.insert(sizes.begin() + axis, 1);
  return Reshape(op[0], sizes);
}

Value ExpandTranspose(const Invocation& op) {
  Dims reversed = AxisRange(0, op[0].rank());
  std::ranges::reverse(reversed);
  return Transpose(op[0], op.attributes.GetOr("perm", reversed));
}

Value ExpandExpand(const Invocation& op) {
  return BroadcastToSizes(op[0],
                          BroadcastShapes(op[0].shape(), KnownSizes(op, 1)).symbolic_sizes());
}

// The channels of an image are [block positions, depth] in the mode "DCR", which is Sluice's, and
// the other way round in "CRD".
Value InOtherChannelOrder(const Invocation& op, Value x, bool to_dcr) {
  const int64_t block = op.Get<int64_t>("blocksize");
  const int64_t positions = ElementCount(Dims{block, block});
  const Sizes sizes = SizesOf(x);
  // `DepthToSpace` itself reports a block that does not fit.
  if (op.Choice("mode", {"DCR", "CRD"}) == "DCR" || positions == 0 || sizes[3] % positions != 0)
    return x;
  Sizes split = {sizes[0], sizes[1], sizes[2], positions, sizes[3] / positions};
  if (to_dcr) std::swap(split[3], split[4]);
  return Reshape(SwapAxes(Reshape(x, split)), sizes);
}

Value ExpandDepthToSpace(const Invocation& op) {
  const Value x =
      InOtherChannelOrder(op, MoveChannelsLast(OfRank(op[0], 4, "the input")), /*to_dcr=*/true);
  return MoveChannelsFirst(DepthToSpace(x, op.Get<int64_t>("blocksize")));
}

Value ExpandSpaceToDepth(const Invocation& op) {
  const Value x = MoveChannelsLast(OfRank(op[0], 4, "the input"));
  const Value y = SpaceToDepth(x, op.Get<int64_t>("blocksize"));
  return MoveChannelsFirst(InOtherChannelOrder(op, y, /*to_dcr=*/false));
}

// A node that may train is in recorded/random.cc, as it needs a random op.
Values ExpandDropout(const Invocation& op) {
  const bool training = op.opset() < 7
                            ? !op.Flag("is_test")
                            : op.HasInput(2) && op.KnownNumber(2, "`training_mode`") != 0;
  if (training && (op.HasInput(1) ? op.KnownNumber(1, "the ratio") : op.Float("ratio", 0.5)) != 0) {
    Fail("unsupported-op", "this `Dropout` was loaded for inference, so it cannot train");
  }
  return std::vector{op[0], Filled(op, true, SizesOf(op[0]))};
}

const bool kRegistered = RegisterOnnxOps({
    {"Shape", 1, "T -> i64", "end start", ExpandShape},
    {"Size", 1, "T -> i64", "",
     [](const Invocation& op) {
       return primitive::SizeValue(op.store, ElementCount(SizesOf(op[0])));
     }},
    {"Reshape", 5, "T, i64 -> T", "allowzero", ExpandReshape},
    {"Flatten", 1, "T -> T", "axis", ExpandFlatten},
    {"Squeeze", 1, "T, i64? -> T", "axes", ExpandSqueeze},
    {"Unsqueeze", 1, "T, i64? -> T", "axes", ExpandUnsqueeze},
    {"Transpose", 1, "T -> T", "perm", ExpandTranspose},
    {"Expand", 8, "T, i64 -> T", "", ExpandExpand},
    {"Tile", 6, "T, i64 -> T", "",
     [](const Invocation& op) {
       return TileBySizes(op[0], SymbolicIntegers(op, 1, "the repeats"));
     }},
    {"DepthToSpace", 1, "T -> T", "blocksize mode", ExpandDepthToSpace},
    {"SpaceToDepth", 1, "T -> T", "blocksize mode", ExpandSpaceToDepth},

    {"Identity", 1, "T -> T", "", [](const Invocation& op) { return op[0]; }},
    {"Dropout", 1, "T, _?, bool? -> T, bool", "is_test ratio seed", ExpandDropout},
});

}  // namespace
}  // namespace sluice::onnx
