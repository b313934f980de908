// Resizing goes axis by axis, picking pixels by tables that are made when the sizes are known.
// Linear resizing from an open size, such as a decoded image has, works its tables out in each run
// instead.

#include <cmath>

#include "frontend/node_store.h"
#include "ops/image.h"
#include "ops/picking.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/resampling.h"

namespace sluice {
namespace {

constexpr auto kGrids = std::to_array<std::string_view>({"centres", "corners", "origin"});
constexpr Attr<PixelGrid, int64_t> kGridAttr("grid", kGrids);
constexpr Attr<bool> kLinearAttr("linear");
constexpr Attr<Dims> kSizesAttr("sizes");

// Positions are computed in f32, which decides ties as the frameworks that train models do, and
// which counts exactly up to here.
constexpr int64_t kMaxSize = int64_t{1} << 24;

TensorType InferResize(const Inference& op) {
  if (op.Get(kLinearAttr)) RequireDType(op[0], Accepts::kFloats);
  const auto& sizes = op.Get(kSizesAttr);
  if (op[0].shape.has_rank() && op[0].shape.rank() != std::ssize(sizes) + 2) {
    Fail("shape-mismatch", "the sizes %s do not fit the spatial axes of %s", ToString(sizes),
         ToString(op[0]));
  }
  const auto is_bad = [](const Dim& dim) {
    return dim.symbolic_size() < 1 || dim.symbolic_size() > kMaxSize;
  };
  std::vector<Dim> dims = {op[0].shape[0]};
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const Dim from = op[0].shape[i + 1];
    if (is_bad(sizes[i]) || (from.is_known() && is_bad(from))) {
      Fail("invalid-argument", "cannot resize %s to %s: sizes must lie between 1 and 2^24",
           ToString(op[0]), ToString(sizes));
    }
    dims.emplace_back(sizes[i]);
  }
  dims.push_back(op[0].shape[-1]);
  return {op[0].dtype, dims};
}

// Where each new pixel lies, from the start of the first old pixel for `kCentres`.
std::vector<float> SourcePositions(int64_t from, int64_t to, PixelGrid grid) {
  const int64_t end = grid == PixelGrid::kCorners && to > 1 ? 1 : 0;
  const float ratio = static_cast<float>(from - end) / static_cast<float>(to - end);
  const float offset = grid == PixelGrid::kCentres ? 0.5F : 0.0F;
  std::vector<float> positions(to);
  for (int64_t i = 0; i < to; ++i) positions[i] = (static_cast<float>(i) + offset) * ratio;
  return positions;
}

Value Nearest(Value x, int64_t size, PixelGrid grid) {
  Dims picks;
  for (const float position : SourcePositions(x.shape()[1].size(), size, grid)) {
    picks.push_back(std::lround(grid == PixelGrid::kCorners ? position : std::floor(position)));
  }
  return PickAlong(x, 1, picks);
}

Value LinearFromOpenSize(Value x, int64_t size, PixelGrid grid) {
  NodeStore& store = *x.node()->store;
  const Sizes sizes = SizesOf(x);
  const int64_t end = grid == PixelGrid::kCorners && size > 1 ? 1 : 0;
  const float offset = grid == PixelGrid::kCentres ? 0.5F : 0.0F;
  const Value ratio = primitive::SizeValue(store, sizes[1] - end, kF32) / (size - end);
  const Value positions = ((Cast(primitive::Iota(store, size), kF32) + offset) * ratio) - offset;
  const auto at = [&](Value picks) {
    const Value picked = primitive::Gather(primitive::Reshape(x, {1, sizes[0], sizes[1], sizes[2]}),
                                           primitive::Reshape(Cast(picks, kI64), {1, size}));
    return primitive::Reshape(picked, {sizes[0], size, sizes[2]});
  };
  const Value weights = primitive::Reshape(positions - Floor(positions), {size, 1});
  const Value low = at(Floor(positions));
  return low + ((at(Ceil(positions)) - low) * Cast(weights, x.dtype()));
}

Value Linear(Value x, int64_t size, PixelGrid grid) {
  if (!SizeAt(x, 1).is_constant()) return LinearFromOpenSize(x, size, grid);
  const std::vector<float> positions = SourcePositions(x.shape()[1].size(), size, grid);
  const auto taps_of = [&](int64_t i) {
    const float position = positions[i] - (grid == PixelGrid::kCentres ? 0.5F : 0.0F);
    const float weight = position - std::floor(position);
    return Footprint{{std::lround(std::floor(position)), 1 - weight},
                     {std::lround(std::ceil(position)), weight}};
  };
  return Resample(x, 1, size, taps_of, Blend::kLerp);
}

Value ExpandResize(const Expansion& op) {
  const auto grid = op.Get(kGridAttr);
  const bool linear = op.Get(kLinearAttr);
  const auto resize = [&](Value x) {
    Sizes dims = SizesOf(x);
    for (size_t axis = dims.size() - 2; axis > 0; --axis) {
      const int64_t size = op.Get(kSizesAttr)[axis - 1];
      if (size == dims[axis]) continue;
      x = primitive::Reshape(
          x, {Product(dims, 0, axis), dims[axis], Product(dims, axis + 1, dims.size())});
      x = linear ? Linear(x, size, grid) : Nearest(x, size, grid);
      dims[axis] = size;
    }
    return primitive::Reshape(x, dims);
  };
  return linear ? InAtLeastF32(op[0], resize) : resize(op[0]);
}

const OpDef& kResize =
    RegisterComposite("Resize", {kGridAttr, kLinearAttr, kSizesAttr}, InferResize, ExpandResize);

}  // namespace

Value Resize(Value x, Dims sizes, ResizeOptions options, Location location) {
  return Apply(kResize, {x},
               {{kSizesAttr, std::move(sizes)},
                {kLinearAttr, options.interpolation == Interpolation::kLinear},
                {kGridAttr, options.grid}},
               location);
}

}  // namespace sluice
