#include "ops/array.h"
#include "ops/image.h"
#include "ops/interpolation.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr auto kSamplings = std::to_array<std::string_view>({"nearest", "linear", "cubic"});
constexpr auto kOutsides = std::to_array<std::string_view>({"zeros", "border", "reflection"});
constexpr Attr<Sampling, std::string> kSamplingAttr("sampling", kSamplings);
constexpr Attr<Outside, std::string> kOutsideAttr("outside", kOutsides);
constexpr Attr<bool> kAlignCornersAttr("align_corners");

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
Value Reflected(Value index, Size size, bool align_corners) {
  if (size == 1) return ZerosLike(index);
  const Value extent = primitive::SizeLike(index, size);
  const Value period = 2 * (align_corners ? extent - 1 : extent);
  const Value phase = FloorMod(index, period);
  return Where(phase < extent, phase, period - (align_corners ? 0 : 1) - phase);
}

Taps GridTaps(const Expansion& op, Value coordinates, Size size) {
  const Value extent = primitive::SizeLike(coordinates, size);
  const bool aligned = op.Get(kAlignCornersAttr);
  const Value position =
      aligned ? (coordinates + 1) / 2 * (extent - 1) : (((coordinates + 1) * extent) - 1) / 2;
  const Sampling sampling = op.Get(kSamplingAttr);
  const Outside outside = op.Get(kOutsideAttr);
  const auto taps_of = sampling == Sampling::kCubic ? CubicTaps : LinearTaps;
  Taps taps = sampling == Sampling::kNearest ? NearestTaps(position) : taps_of(position);
  for (Tap& tap : taps) {
    if (outside == Outside::kBorder) tap.index = Clip(tap.index, 0, extent - 1);
    if (outside == Outside::kReflection) tap.index = Reflected(tap.index, size, aligned);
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
    RegisterComposite("GridSample", {kAlignCornersAttr, kOutsideAttr, kSamplingAttr},
                      InferGridSample, ExpandGridSample);

}  // namespace

Value GridSample(Value x, Value grid, const GridSampleOptions& options, Location location) {
  return Apply(kGridSample, {x, grid},
               {{kSamplingAttr, options.sampling},
                {kOutsideAttr, options.outside},
                {kAlignCornersAttr, options.align_corners}},
               location);
}

}  // namespace sluice
