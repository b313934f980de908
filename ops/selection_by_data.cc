#include "ops/selection_by_data.h"

#include <algorithm>
#include <limits>

#include "core/support/selectors.h"
#include "frontend/node_store.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

using support::KeyType;
using support::Selector;

// Numbers that compare as the strings do.
Tensor Ranks(const Tensor& strings) {
  std::vector<std::string_view> sorted(strings.strings().begin(), strings.strings().end());
  std::ranges::sort(sorted);
  Dims ranks;
  for (const std::string_view text : strings.strings())
    ranks.push_back(std::ranges::lower_bound(sorted, text) - sorted.begin());
  return Tensor::Of(strings.dims(), ranks);
}

}  // namespace

Value TruePositions(const Expansion& op, Value mask) {
  const Value size = primitive::SizesValue(op.store, {ElementCount(SizesOf(mask))});
  return op.store.Select({Selector::kPositions, {size, mask}, /*width=*/1}).elements;
}

Value TrueCoordinates(const Expansion& op, Value mask) {
  Value rest = TruePositions(op, mask);
  const Size count = SizeAt(rest, 0);
  if (mask.rank() == 0) return primitive::Filled(rest, 0, {0, count});
  // Vectors divide in f64, which is exact for any position.
  std::vector<Value> coordinates(mask.rank());
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const Size extent = Larger(SizeAt(mask, axis), 1);
    const Value outer = Cast(Cast(rest, kF64) / primitive::SizeValue(op.store, extent, kF64), kI64);
    coordinates[axis] = rest - (outer * primitive::SizeLike(rest, extent));
    rest = outer;
  }
  coordinates[0] = rest;
  return Stack({coordinates.begin(), coordinates.end()});
}

DistinctRows FindDistinctRows(const Expansion& op, Value matrix, bool sorted) {
  if (matrix.dtype() == kString) matrix = op.store.FromHost(Ranks(op.Known(matrix)));
  KeyType type = matrix.dtype() == kU64 ? KeyType::kUnsigned : KeyType::kSigned;
  if (IsFloat(matrix.dtype())) type = KeyType::kFloat;
  const Value keys =
      type == KeyType::kUnsigned ? matrix : Cast(matrix, type == KeyType::kFloat ? kF64 : kI64);
  const Size rows = SizeAt(matrix, 0);
  const Value settings = primitive::SizesValue(
      op.store, {rows, SizeAt(matrix, 1), static_cast<int64_t>(type), sorted ? 1 : 0});
  const auto [count, all] =
      op.store.Select({Selector::kDistinct, {settings, keys}, /*width=*/2, /*extra=*/rows});
  return {SliceBySizes(all, 0, 0, count), SliceBySizes(all, 0, count, 2 * count),
          SliceBySizes(all, 0, 2 * count, (2 * count) + rows)};
}

Value SuppressOverlaps(const Expansion& op, Value boxes, Value scores,
                       const SuppressionLimits& limits) {
  Sizes sizes = SizesOf(scores);
  sizes.emplace_back(limits.has_centres_and_sizes ? 1 : 0);
  const auto number = [&](Value limit) {
    return limit.node() != nullptr ? primitive::Reshape(Cast(limit, kF64), {})
                                   : op.Constant(-std::numeric_limits<double>::infinity());
  };
  const Value numbers =
      Stack({number(limits.most), number(limits.max_overlap), number(limits.min_score)});
  const auto [count, all] = op.store.Select(
      {Selector::kSuppress,
       {primitive::SizesValue(op.store, sizes), Cast(boxes, kF32), Cast(scores, kF32), numbers},
       /*width=*/3});
  return primitive::Reshape(all, {count, 3});
}

Value SuppressOverlapsOfOneClass(const Expansion& op, Value boxes, Value scores,
                                 const SuppressionLimits& limits) {
  const Value rows = SuppressOverlaps(
      op, ExpandDims(boxes, 0), primitive::Reshape(scores, {1, 1, SizeAt(scores, 0)}), limits);
  return primitive::Reshape(SliceBySizes(rows, 1, 2, 3), {SizeAt(rows, 0)});
}

Value GatherSelected(Value x, Value positions, int axis) {
  Sizes sizes = SizesOf(x);
  if (SizeAt(positions, 0) == 0 || sizes[axis] == 0) return SliceBySizes(x, axis, 0, 0);
  const Value table = primitive::Reshape(
      x, {1, Product(sizes, 0, axis), sizes[axis], Product(sizes, axis + 1, sizes.size())});
  sizes[axis] = SizeAt(positions, 0);
  return primitive::Reshape(primitive::Gather(table, ExpandDims(positions, 0)), sizes);
}

}  // namespace sluice
