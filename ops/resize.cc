// Resizing goes axis by axis, picking pixels by tables that follow from the old size and the new.

#include "frontend/node_store.h"
#include "ops/by_sizes.h"
#include "ops/image.h"
#include "ops/picking.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/resampling.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr auto kGrids = std::to_array<std::string_view>({"centres", "corners", "origin"});
constexpr Attr<PixelGrid, int64_t> kGridAttr("grid", kGrids);
constexpr Attr<bool> kLinearAttr("linear");
constexpr Attr<Sizes> kSizesAttr("sizes");

// Positions are computed in f32, which decides ties as the frameworks that train models do, and
// which counts exactly up to here.
constexpr int64_t kMaxSize = int64_t{1} << 24;

TensorType InferResize(const Inference& op) {
  if (op.Get(kLinearAttr)) RequireDType(op[0], Accepts::kFloats);
  const Sizes sizes = op.Get(kSizesAttr);
  if (op[0].shape.has_rank() && op[0].shape.rank() != std::ssize(sizes) + 2) {
    Fail("shape-mismatch", "the sizes %s do not fit the spatial axes of %s", ToString(sizes),
         ToString(op[0]));
  }
  const auto is_bad = [](Size size) { return size < 1 || size > kMaxSize; };
  std::vector<Dim> dims = {op[0].shape[0]};
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const Dim from = op[0].shape[i + 1];
    if (is_bad(sizes[i]) || (from.is_known() && is_bad(from.symbolic_size()))) {
      Fail("invalid-argument", "cannot resize %s to %s: sizes must lie between 1 and 2^24",
           ToString(op[0]), ToString(sizes));
    }
    dims.emplace_back(sizes[i]);
  }
  dims.push_back(op[0].shape[-1]);
  return {op[0].dtype, dims};
}

// Where each new pixel lies, from the start of the first old pixel for `kCentres`.
Value SourcePositions(Value x, Size size, PixelGrid grid) {
  NodeStore& store = *x.node()->store;
  const int64_t end = grid == PixelGrid::kCorners && size > 1 ? 1 : 0;
  const Value ratio = primitive::SizeValue(store, SizeAt(x, 1) - end, kF32) /
                      primitive::SizeValue(store, size - end, kF32);
  const Value counts = Cast(primitive::Iota(store, size), kF32);
  return (grid == PixelGrid::kCentres ? counts + 0.5F : counts) * ratio;
}

// In f64, so that the addition cannot fuse with the product before it, and move a tie.
Value Nearest(Value x, Size size, PixelGrid grid) {
  const Value positions = Cast(SourcePositions(x, size, grid), kF64);
  return PickAlong(x, 1, Cast(grid == PixelGrid::kCorners ? positions + 0.5 : positions, kI64));
}

Value Linear(Value x, Size size, PixelGrid grid) {
  Value positions = SourcePositions(x, size, grid);
  if (grid == PixelGrid::kCentres) positions -= 0.5F;
  const Value weights = positions - Floor(positions);
  return Resample(x, 1, Cast(Stack({Floor(positions), Ceil(positions)}, 1), kI64),
                  Stack({1 - weights, weights}, 1), Blend::kLerp);
}

Value ExpandResize(const Expansion& op) {
  const auto grid = op.Get(kGridAttr);
  const bool linear = op.Get(kLinearAttr);
  const auto resize = [&](Value x) {
    Sizes dims = SizesOf(x);
    for (size_t axis = dims.size() - 2; axis > 0; --axis) {
      const Size size = op.Get(kSizesAttr)[axis - 1];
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

// NOLINTNEXTLINE(performance-unnecessary-value-param): the public signature has it by value.
Value Resize(Value x, Dims sizes, ResizeOptions options, Location location) {
  return ResizeToSizes(x, Sizes(sizes), options, location);
}

Value ResizeToSizes(Value x, const Sizes& sizes, ResizeOptions options, Location location) {
  return Apply(kResize, {x},
               {{kSizesAttr, sizes},
                {kLinearAttr, options.interpolation == Interpolation::kLinear},
                {kGridAttr, options.grid}},
               location);
}

}  // namespace sluice
