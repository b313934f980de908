#include "ops/interpolation.h"

#include "frontend/node_store.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/resampling.h"

namespace sluice {
namespace {

constexpr size_t kMaxCombinations = 4096;

struct Corner {
  Value pixel;  // Its row-major number.
  Value weight;
  Value inside;
};

}  // namespace

Taps NearestTaps(Value position) { return {{Round(position), OnesLike(position)}}; }

Taps LinearTaps(Value position) {
  const Value before = Floor(position);
  const Value fraction = position - before;
  return {{before, 1 - fraction}, {before + 1, fraction}};
}

Taps CubicTaps(Value position) {
  constexpr double kSharpness = -0.75;
  const Value before = Floor(position);
  const Value fraction = position - before;
  return {{before - 1, FarCubicWeight(1 + fraction, kSharpness)},
          {before, NearCubicWeight(fraction, kSharpness)},
          {before + 1, NearCubicWeight(1 - fraction, kSharpness)},
          {before + 2, FarCubicWeight(2 - fraction, kSharpness)}};
}

std::vector<Value> WeightedPixels(Value image, const std::vector<Taps>& axes) {
  const Sizes sizes = SizesOf(image);
  const Size pixels = Product(sizes, 1, sizes.size() - 1);
  if (pixels == 0) Fail("shape-mismatch", "an image of no pixels cannot be sampled");
  std::vector<Corner> corners(1);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Value extent = primitive::SizeValue(*image.node()->store, sizes[axis + 1]);
    std::vector<Corner> extended;
    for (const Tap& tap : axes[axis]) {
      const Corner own = {Cast(tap.index, kI64), tap.weight,
                          (tap.index >= 0) & (tap.index < Cast(extent, tap.index.dtype()))};
      for (const Corner& outer : corners) {
        extended.push_back(axis == 0
                               ? own
                               : Corner{(outer.pixel * extent) + own.pixel,
                                        outer.weight * own.weight, outer.inside & own.inside});
      }
    }
    if (extended.size() > kMaxCombinations) {
      Fail("invalid-argument", "%d axes are too many to interpolate over", axes.size());
    }
    corners = std::move(extended);
  }
  const Value table = primitive::Reshape(image, {sizes.front(), 1, pixels, sizes.back()});
  std::vector<Value> terms;
  for (const Corner& corner : corners) {
    const Value picked = Squeeze(primitive::Gather(table, corner.pixel), {1});
    terms.push_back(Where(ExpandDims(corner.inside, 2), picked * ExpandDims(corner.weight, 2), 0));
  }
  return terms;
}

Value Interpolate(Value image, const std::vector<Taps>& axes) {
  const std::vector<Value> terms = WeightedPixels(image, axes);
  Value sum = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) sum += terms[i];
  return sum;
}

}  // namespace sluice
