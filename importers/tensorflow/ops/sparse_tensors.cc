// Ops on a sparse tensor, which is three dense ones: coordinates, values and a shape.

#include "core/limits.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/selection_by_data.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Value Column(Value matrix, int64_t i) { return Squeeze(Slice(matrix, 1, {i, i + 1}), {1}); }

Value ExpandMatMul(const Expansion& op) {
  const Value values = OfRank(op[1], 1, "the values");
  const Value coordinates = OfSizes(op[0], {values.shape()[0].size(), 2}, "the indices");
  const Dims sizes = KnownIntegers(op, 2, 2, "the shape");
  const int outer = op.attributes.GetOr("adjoint_a", false) ? 1 : 0;
  Value dense = OfRank(op[3], 2, "the dense operand");
  if (op.attributes.GetOr("adjoint_b", false)) dense = SwapAxes(dense);
  if (dense.shape()[0] != Dim(sizes[1 - outer]))
    Fail("shape-mismatch", "cannot multiply a sparse %s by %s", ToString(sizes),
         ToString(op[3].type()));
  return Scatter(
      Zeros(op, dense.dtype(), {sizes[outer], dense.shape()[1].size()}), Column(coordinates, outer),
      Gather(dense, Column(coordinates, 1 - outer)) * ExpandDims(values, 1), Combine::kAdd);
}

Values ExpandReshape(const Expansion& op) {
  const Sizes before = KnownSizes(op, 1);
  OfSizes(op[0], {SizeAt(OfRank(op[0], 2, "the indices"), 0), std::ssize(before)}, "the indices");
  const Sizes after =
      SizesOf(Reshape(Zeros(op, kBool, before), SymbolicIntegers(op, 2, "the new shape")));
  const auto strides_of = [&](const Sizes& sizes) {
    Sizes strides;
    for (size_t axis = 1; axis <= sizes.size(); ++axis)
      strides.push_back(Product(sizes, axis, sizes.size()));
    return primitive::SizesValue(op.store, strides);
  };
  const Value positions = Sum(op[0] * strides_of(before), 1, kKeepDims);
  const Value sizes = primitive::SizesValue(op.store, after);
  return std::vector{primitive::Rem(primitive::Div(positions, strides_of(after)), sizes), sizes};
}

// The entries come out by row, and otherwise in their order.
Values ExpandFillEmptyRows(const Expansion& op) {
  const Tensor indices = op.store.ToHost(op[0]);
  const Dims shape = IntegersOf(op.store.ToHost(op[2]));
  const int64_t count = SizeAt(OfRank(op[1], 1, "the values"), 0);
  const int64_t rank = std::ssize(shape);
  if (rank == 0) Fail("shape-mismatch", "a sparse scalar has no rows");
  OfSizes(op[0], {count, rank}, "the indices");
  const Dims rows = RowIdsOf(indices, count);
  limits::kUnpackedBytes.Check(StoredBytes(kI64, {shape[0], rank}), "the rows take");
  Dims lengths(shape[0]);
  for (const int64_t row : rows) {
    if (row < 0 || row >= shape[0])
      Fail("index-out-of-range", "an index is out of range: %d is not in [0, %d)", row, shape[0]);
    ++lengths[row];
  }
  std::vector<bool> is_empty;
  for (int64_t& length : lengths) {
    is_empty.push_back(length == 0);
    length = std::max<int64_t>(length, 1);
  }
  Dims next = Ragged{.lengths = lengths}.Splits();
  Dims sources(next.back(), count);  // The default comes after the values.
  Dims coordinates(next.back() * rank);
  for (int64_t row = 0; row < shape[0]; ++row) coordinates[next[row] * rank] = row;
  Dims places;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = places.emplace_back(next[rows[i]]++);
    sources[place] = i;
    std::ranges::copy(indices.data<int64_t>().subspan(i * rank, rank), &coordinates[place * rank]);
  }
  const Value values = primitive::Pad(op[1], OfRank(op[3], 0, "the default"), {0}, {1});
  return std::vector{op.store.FromHost(Tensor::Of({std::ssize(sources), rank}, coordinates)),
                     TakeRows(values, sources), op.store.FromHost(Tensor::Vector(is_empty)),
                     op.store.FromHost(Tensor::Vector(places))};
}

// From logits [time, batch, classes]: each step's best class, less blanks and perhaps repeats.
Values ExpandGreedyDecoder(const Expansion& op) {
  const Dims sizes = SizesOf(OfRank(op[0], 3, "the logits"));
  const Value lengths = Cast(OfSizes(op[1], {sizes[1]}, "the lengths"), kI64);
  primitive::Assert(All(lengths <= sizes[0]), "invalid-argument",
                    "a sequence is longer than the logits", {lengths});
  const int64_t blank =
      NormalizeAxis(op.attributes.GetOr<int64_t>("blank_index", -1), static_cast<int>(sizes[2]));
  const Value logits = SwapAxes(op[0], 0, 1);
  const Value best = ArgMax(logits, 2);
  const Value is_step = Positions(best, 1) < ExpandDims(lengths, 1);
  Value is_kept = is_step & NotEqual(best, blank);
  if (op.attributes.GetOr("merge_repeated", false))
    is_kept = is_kept & NotEqual(best, Slice(Pad(best, {0, 1}, {0, 0}, -1), 1, {0, sizes[0]}));
  const Value counts = CumSum(Cast(is_kept, kI64), 1);
  const auto flat = [&](Value x) { return primitive::Reshape(x, {sizes[0] * sizes[1]}); };
  const Value kept = TruePositions(op, flat(is_kept));
  return std::vector{
      Stack({primitive::Div(kept, op.Constant(sizes[0])), Gather(flat(counts), kept) - 1}, 1),
      Gather(flat(best), kept), Stack({op.Constant(sizes[1]), Maximum(Max(counts), 0)}),
      -Sum(Where(is_step, Max(logits, 2), 0), 1, kKeepDims)};
}

const bool kRegistered = RegisterTensorFlowOps({
    {"SparseTensorDenseMatMul", "Tindices, T, i64, T -> T", ExpandMatMul},
    {"SparseReshape", "i64, i64, i64 -> output_indices:i64, output_shape:i64", ExpandReshape},
    {"SparseFillEmptyRows",
     "i64, T, i64, T -> output_indices:i64, output_values:T, empty_row_indicator:bool, "
     "reverse_index_map:i64",
     ExpandFillEmptyRows},
    {"CTCGreedyDecoder",
     "T, i32 -> decoded_indices:i64, decoded_values:i64, decoded_shape:i64, log_probability:T",
     ExpandGreedyDecoder},
});

}  // namespace
}  // namespace sluice::tensorflow
