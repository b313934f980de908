#include "ops/array.h"
#include "ops/image.h"
#include "ops/interpolation.h"
#include "ops/math.h"
#include "ops/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

// In the orders of `Sampling` and `Outside`.
constexpr std::array kSamplings = {"nearest", "linear", "cubic"};
constexpr std::array kOutsides = {"zeros", "border", "reflection"};

TensorType InferGridSample(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the image");
  RequireSameDType(op.inputs);
  RequireMinimumRank(op[0], 3, "the image");
  if (!op[0].shape.has_rank() || !op[1].shape.has_rank()) return {op[0].dtype};
  const int rank = op[0].shape.rank();
  if (op[1].shape.rank() != rank || !Unify(op[0].shape[0], op[1].shape[0]) ||
      !Unify(op[1].shape[-1], rank - 2)) {
    Fail("shape-mismatch", "the image %s takes a grid of its rank and batch, with %s last, not %s",
         ToString(op[0]), CountOf(rank - 2, "coordinate"), ToString(op[1]));
  }
  return {op[0].dtype, WithDim(op[1].shape, -1, op[0].shape[-1])};
}

// The mirror stands on the outermost pixels if the corners are aligned, and else just beyond them.
Value Reflected(Value index, int64_t extent, bool align_corners) {
  if (extent == 1) return ZerosLike(index);
  const int64_t period = 2 * (align_corners ? extent - 1 : extent);
  const Value phase = FloorMod(index, period);
  return Where(phase < extent, phase, period - (align_corners ? 0 : 1) - phase);
}

Taps GridTaps(const Expansion& op, Value coordinates, int64_t extent) {
  const bool aligned = op.Get<bool>("align_corners");
  const Value position =
      aligned ? (coordinates + 1) / 2 * (extent - 1) : (((coordinates + 1) * extent) - 1) / 2;
  const auto& sampling = op.Get<std::string>("sampling");
  const auto& outside = op.Get<std::string>("outside");
  const auto taps_of = sampling == "cubic" ? CubicTaps : LinearTaps;
  Taps taps = sampling == "nearest" ? NearestTaps(position) : taps_of(position);
  for (Tap& tap : taps) {
    if (outside == "border") tap.index = Clip(tap.index, 0, extent - 1);
    if (outside == "reflection") tap.index = Reflected(tap.index, extent, aligned);
  }
  return taps;
}

Value ExpandGridSample(const Expansion& op) {
  return InAtLeastF32(op[0], [&](Value image) {
    const int count = image.rank() - 2;
    Sizes sizes = SizesOf(op[1]);
    const Sizes positions = {sizes[0], Product(sizes, 1, count + 1)};
    const std::vector<Value> coordinates = Split(Cast(op[1], image.dtype()), -1, count);
    std::vector<Taps> axes;
    for (int i = 0; i < count; ++i)
      axes.push_back(GridTaps(op, primitive::Reshape(coordinates[count - 1 - i], positions),
                              SizeAt(image, i + 1)));
    sizes.back() = SizeAt(image, -1);
    return primitive::Reshape(Interpolate(image, axes), sizes);
  });
}

const OpDef& kGridSample =
    RegisterOp({.name = "GridSample", .infer = InferGridSample, .expand = ExpandGridSample});

}  // namespace

Value GridSample(Value x, Value grid, const GridSampleOptions& options, Location location) {
  return Apply(kGridSample, {x, grid},
               {{"sampling", std::string(kSamplings.at(static_cast<size_t>(options.sampling)))},
                {"outside", std::string(kOutsides.at(static_cast<size_t>(options.outside)))},
                {"align_corners", options.align_corners}},
               location);
}

}  // namespace sluice
