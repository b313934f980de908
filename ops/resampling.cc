#include "ops/resampling.h"

#include <cmath>

#include "frontend/node_store.h"
#include "ops/picking.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr int64_t kMaxTaps = int64_t{1} << 26;
// So many are written out as one sum, and more are a reduction.
constexpr int64_t kFewTaps = 4;

}  // namespace

Footprint Normalized(Footprint taps) {
  double total = 0;
  for (const WeightedPixel& tap : taps) total += tap.weight;
  if (std::abs(total) < 1e-35) return {};
  for (WeightedPixel& tap : taps) tap.weight /= total;
  return taps;
}

void CheckTapCount(Size size, int64_t taps) {
  if (size > kMaxTaps / taps)
    Fail("invalid-argument", "the op would need a table of %s, which is over the limit of 2^26",
         ToString(Sizes{size, taps}));
}

Value Resample(Value x, int axis, Value pixels, Value weights, Blend blend) {
  NodeStore& store = *x.node()->store;
  const int64_t width = SizeAt(pixels, 1);
  Sizes sizes = SizesOf(x);
  const Size size = SizeAt(pixels, 0);
  const bool is_known = IsWorkedOutWhenCompiling(std::exchange(sizes[axis], size), size * width);

  // The pixels that some of the taps read, and their weights, with an axis for the tap.
  const auto take = [&](int64_t first, int64_t count) {
    const auto columns = [&](Value table, const Sizes& shape) {
      return primitive::Reshape(primitive::Slice(table, {0, first}, {1, 1}, {size, count}), shape);
    };
    const Value factors = Cast(columns(weights, {size, count, 1}), x.dtype());
    const Sizes by_tap = {Product(sizes, 0, axis), size, count,
                          Product(sizes, axis + 1, sizes.size())};
    return std::pair(
        primitive::Reshape(PickAlong(x, axis, columns(pixels, {size * count})), by_tap),
        is_known ? store.Constant(store.Known(factors)) : factors);
  };
  const int64_t count = width > kFewTaps ? width : 1;
  const auto [first, weight] = take(0, count);
  Value sum = blend == Blend::kLerp ? first : first * weight;
  for (int64_t tap = count; tap < width; ++tap) {
    const auto [picked, factors] = take(tap, 1);
    sum += (blend == Blend::kLerp ? picked - first : picked) * factors;
  }
  return primitive::Reshape(count > 1 ? primitive::Reduce(sum, Combine::kAdd, {2}) : sum, sizes);
}

Value Resample(Value x, int axis, int64_t size, const std::function<Footprint(int64_t)>& taps_of) {
  std::vector<Footprint> rows;
  int64_t width = 1;
  for (int64_t i = 0; i < size; ++i) {
    width = std::max(width, std::ssize(rows.emplace_back(taps_of(i))));
    CheckTapCount(size, width);
  }
  Dims pixels;
  std::vector<double> weights;
  for (Footprint& row : rows) {
    row.resize(width, {row.empty() ? 0 : row[0].pixel, 0});
    for (const WeightedPixel& tap : row) {
      pixels.push_back(tap.pixel);
      weights.push_back(tap.weight);
    }
  }
  NodeStore& store = *x.node()->store;
  return Resample(x, axis, store.Constant(Tensor::Of({size, width}, pixels)),
                  store.Constant(Tensor::Of({size, width}, weights)));
}

}  // namespace sluice
