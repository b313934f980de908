// Reductions over the rows that share an id.

#include "absl/strings/str_cat.h"
#include "importers/common/arithmetic.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

// The result has `count` rows, which start as `initial`. Rows with negative ids are dropped.
Value CombineRows(const Expansion& op, Value data, Value ids, Size count, Combine combiner,
                  const Tensor& initial) {
  RequireDType(data.type(), Accepts::kNumbers, "the data");
  RequireDType(ids.type(), Accepts::kIntegers, "the segment ids");
  RequireMinimumRank(data.type(), ids.rank(), "the data");
  Sizes sizes = SizesOf(data);
  OfSizes(ids, Sizes(sizes.begin(), sizes.begin() + ids.rank()), "the segment ids");
  sizes.erase(sizes.begin(), sizes.begin() + ids.rank());
  const Size width = ElementCount(sizes);
  const Size rows = ElementCount(SizesOf(ids));
  sizes.insert(sizes.begin(), count);
  const Value combined = primitive::Scatter(Filled(op, initial, {count, width}),
                                            primitive::Reshape(Cast(ids, kI64), {rows}),
                                            primitive::Reshape(data, {rows, width}), combiner);
  return primitive::Reshape(combined, sizes);
}

// An unused segment holds the combiner's identity, but never an infinite one.
Tensor FiniteIdentity(Combine combiner, DType dtype) {
  if (!IsFloat(dtype) || (combiner != Combine::kMax && combiner != Combine::kMin)) {
    return scalar::IdentityOf(combiner, dtype);
  }
  const double largest = LargestFinite(dtype);
  return Tensor(combiner == Combine::kMax ? -largest : largest).Cast(dtype);
}

template <Combine kCombiner>
Value Unsorted(const Expansion& op) {
  const Size count = KnownSize(op, 2, "the number of segments");
  const Value largest = Max(Cast(op[1], kI64));
  const std::string limit = count.is_constant() ? absl::StrCat(count.example()) : "their number";
  primitive::Assert(largest < primitive::SizeValue(op.store, count), "index-out-of-range",
                    "the largest segment id is not below " + limit, {largest});
  return CombineRows(op, op[0], op[1], count, kCombiner, FiniteIdentity(kCombiner, op[0].dtype()));
}

// Ids that rise. The last one decides the number of segments, unless a fourth input does.
class SortedSegments {
 public:
  SortedSegments(const Expansion& op, Value ids)
      : op_(op), ids_(OfRank(ids, 1, "the segment ids")) {
    const Value from_zero = Pad(ids, {1}, {0});
    primitive::Assert(All(Slice(from_zero, 0, {.stop = -1}) <= ids), "invalid-argument",
                      "the segment ids are negative or out of order");
    if (op.inputs.size() > 3) {
      count_ = KnownSize(op, 3, "the number of segments");
      primitive::AssertInRange(ids, count_);
      return;
    }
    count_ = op.KnownSymbolically(Clip(Max(Cast(ids, kI64)), -1, kMaxElements) + 1)[0];
  }

  Value Reduce(Value data, Combine combiner) const {
    const Tensor initial = scalar::IdentityOf(combiner, data.dtype());
    const Value result = CombineRows(op_, data, ids_, count_, combiner, initial);
    return combiner == Combine::kMax || combiner == Combine::kMin
               ? Where(Sizes(data) > 0, result, 0)
               : result;
  }

  // The number of rows in each segment, or 1 if it has none, to divide its sum by.
  Value Divisors(Value data) const { return Cast(Maximum(Sizes(data), 1), data.dtype()); }

 private:
  Value Sizes(Value data) const {
    const Value ones = Filled(op_, int64_t{1}, SizesOf(ids_));
    return AlongAxis(CombineRows(op_, ones, ids_, count_, Combine::kAdd, int64_t{0}), 0,
                     data.rank());
  }

  const Expansion& op_;
  Value ids_;
  Size count_;
};

template <Combine kCombiner>
Value Sorted(const Expansion& op) {
  return SortedSegments(op, op[1]).Reduce(op[0], kCombiner);
}

// The sums and the counts are in a wider type, as the mean fits the data's where they may not.
Value SegmentMean(const Expansion& op, Value data, Value ids, bool by_root = false) {
  const DType dtype = data.dtype();
  const Value wide =
      IsInteger(dtype) ? Cast(data, IsSignedInteger(dtype) ? kI64 : kU64) : AtLeastF32(data);
  const SortedSegments segments(op, ids);
  const Value counts = segments.Divisors(wide);
  return Cast(segments.Reduce(wide, Combine::kAdd) / (by_root ? Sqrt(counts) : counts), dtype);
}

Value PickedRows(const Expansion& op) { return Gather(op[0], OfRank(op[1], 1, "the indices")); }

Value SparseSum(const Expansion& op) {
  return SortedSegments(op, op[2]).Reduce(PickedRows(op), Combine::kAdd);
}

template <bool kByRoot>
Value SparseMean(const Expansion& op) {
  return SegmentMean(op, PickedRows(op), op[2], kByRoot);
}

constexpr const char* kCounted = "T, Tidx, Tsegmentids, Tnumsegments -> T";
constexpr const char* kUnsorted = "T, Tindices, Tnumsegments -> T";
constexpr const char* kSorted = "T, Tindices -> T";
constexpr const char* kSparse = "T, Tidx, Tsegmentids -> T";

const bool kRegistered = RegisterTensorFlowOps({
    {"UnsortedSegmentSum", kUnsorted, Unsorted<Combine::kAdd>},
    {"UnsortedSegmentProd", kUnsorted, Unsorted<Combine::kMul>},
    {"UnsortedSegmentMax", kUnsorted, Unsorted<Combine::kMax>},
    {"UnsortedSegmentMin", kUnsorted, Unsorted<Combine::kMin>},

    {"SegmentSum", kSorted, Sorted<Combine::kAdd>},
    {"SegmentProd", kSorted, Sorted<Combine::kMul>},
    {"SegmentMax", kSorted, Sorted<Combine::kMax>},
    {"SegmentMin", kSorted, Sorted<Combine::kMin>},
    {"SegmentMean", kSorted, [](const Expansion& op) { return SegmentMean(op, op[0], op[1]); }},

    {"SparseSegmentSum", kSparse, SparseSum},
    {"SparseSegmentMean", kSparse, SparseMean<false>},
    {"SparseSegmentSqrtN", kSparse, SparseMean<true>},
    {"SparseSegmentSumWithNumSegments", kCounted, SparseSum},
    {"SparseSegmentMeanWithNumSegments", kCounted, SparseMean<false>},
    {"SparseSegmentSqrtNWithNumSegments", kCounted, SparseMean<true>},
});

}  // namespace
}  // namespace sluice::tensorflow
