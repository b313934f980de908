// Finding where values belong, and counting them.

#include <algorithm>

#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/searching.h"
#include "ops/slicing.h"
#include "ops/sorting.h"

namespace sluice::tensorflow {
namespace {

template <bool kUpper>
Value ExpandBound(const Expansion& op) {
  const Size rows = SizeAt(OfRank(op[0], 2, "the sorted rows"), 0);
  OfSizes(op[1], {rows, SizeAt(OfRank(op[1], 2, "the values"), 1)}, "the values");
  return Cast(CountBelow(op[0], op[1], kUpper), IndexType(op, "out_type"));
}

Value ExpandBucketize(const Expansion& op) {
  // A file does not say what an empty list is a list of.
  const auto is_given = [](const Attributes::Entry& entry) {
    return entry.name == "boundaries" && !std::holds_alternative<Dims>(entry.value);
  };
  if (std::ranges::none_of(op.attributes.entries(), is_given))
    return Zeros(op, kI32, SizesOf(op[0]));
  const auto& bounds = op.Get<std::vector<double>>("boundaries");
  if (!std::ranges::is_sorted(bounds)) Fail("invalid-argument", "the boundaries are out of order");
  const Value values = Cast(op[0], op[0].dtype() == kF64 ? kF64 : kF32);
  const Value sorted =
      op.Constant(Tensor::Of({1, std::ssize(bounds)}, bounds).Cast(values.dtype()));
  const Value counts = CountBelow(
      sorted, primitive::Reshape(values, {1, ElementCount(SizesOf(values))}), /*or_equal=*/true);
  return Cast(primitive::Reshape(counts, SizesOf(values)), kI32);
}

// Bins that are out of range are left out.
Value Totals(const Expansion& op, Value bins, Value weights, Size size) {
  const Size count = ElementCount(SizesOf(bins));
  const Value rows = primitive::Reshape(BroadcastToSizes(weights, SizesOf(bins)), {count, 1});
  return Squeeze(
      primitive::Scatter(Zeros(op, weights.dtype(), {size, 1}),
                         primitive::Reshape(Cast(bins, kI64), {count}), rows, Combine::kAdd),
      {1});
}

// The newer op counts each row of a matrix apart.
template <bool kByRow>
Value ExpandBincount(const Expansion& op) {
  const Size size = KnownSize(op, 1, "the size");
  primitive::Assert(All(op[0] >= 0), "invalid-argument", "a negative number cannot be counted");
  const bool is_binary = op.attributes.GetOr("binary_output", false);
  const Value weights = is_binary || ElementCount(SizesOf(op[2])) == 0
                            ? Cast(op.Constant(1), op[2].dtype())
                            : OfSizes(op[2], SizesOf(op[0]), "the weights");
  Value bins = Cast(op[0], kI64);
  Sizes sizes = {size};
  if (kByRow && bins.rank() > 1) {
    sizes = {SizeAt(OfRank(bins, 2, "the input"), 0), size};
    const Value width = primitive::SizeValue(op.store, size);
    bins = Where(bins < width, bins + ExpandDims(Positions(bins, 0) * width, 1), -1);
  }
  const Value totals = primitive::Reshape(Totals(op, bins, weights, ElementCount(sizes)), sizes);
  return is_binary ? Minimum(totals, 1) : totals;
}

Value ExpandHistogram(const Expansion& op) {
  const std::vector<Value> ends = Split(OfSizes(op[1], {2}, "the range"), 0, 2);
  const int64_t size = KnownInteger(op, 2, "the number of bins");
  if (size < 1) Fail("invalid-argument", "a histogram cannot have %d bins", size);
  primitive::Assert(All(ends[0] < ends[1]), "invalid-argument", "the range is empty", {op[1]});
  const Value width = (Cast(ends[1], kF64) - Cast(ends[0], kF64)) / size;
  const Value bins = Minimum(Cast(Maximum(op[0], ends[0]) - ends[0], kF64) / width, size - 1);
  return Totals(op, bins, Cast(op.Constant(1), IndexType(op, "dtype")), size);
}

Value ExpandNthElement(const Expansion& op) {
  RequireMinimumRank(op[0].type(), 1, "the input");
  const Order order =
      op.attributes.GetOr("reverse", false) ? Order::kDescending : Order::kAscending;
  return Gather(Sort(op[0], order).values, OfRank(op[1], 0, "n"), {.axis = -1});
}

Value ExpandUnravelIndex(const Expansion& op) {
  const Dims sizes = KnownSizes(op, 1);
  primitive::AssertInRange(op[0], ElementCount(sizes));
  const auto per_axis = [&](const Dims& numbers) {
    return AlongAxis(op.Constant(Tensor::Vector(numbers)), 0, op[0].rank() + 1);
  };
  const Value above = primitive::Div(Cast(op[0], kI64), per_axis(RowMajorStrides(sizes)));
  return Cast(primitive::Rem(above, per_axis(sizes)), op[0].dtype());
}

const bool kRegistered = RegisterTensorFlowOps({
    {"LowerBound", "T, T -> out_type=i32", ExpandBound<false>},
    {"UpperBound", "T, T -> out_type=i32", ExpandBound<true>},
    {"Bucketize", "T -> i32", ExpandBucketize},
    {"Bincount", "i32, i32, T -> T", ExpandBincount<false>},
    {"DenseBincount", "Tidx, Tidx, T -> T", ExpandBincount<true>},
    {"HistogramFixedWidth", "T, T, i32 -> dtype=i32", ExpandHistogram},
    {"NthElement", "T, i32 -> T", ExpandNthElement},
    {"UnravelIndex", "Tidx, Tidx -> Tidx", ExpandUnravelIndex},
});

}  // namespace
}  // namespace sluice::tensorflow
