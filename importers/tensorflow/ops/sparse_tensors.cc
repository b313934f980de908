// Ops on a sparse tensor, which is three dense ones: coordinates, values and a shape.

#include "importers/common/selection.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/matmul.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/sorting.h"
#include "ops/type_rules.h"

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
  const Dims before = KnownSizes(op, 1);
  OfSizes(op[0], {OfRank(op[0], 2, "the indices").shape()[0].size(), std::ssize(before)},
          "the indices");
  const Dims after =
      SizesOf(Reshape(Zeros(op, kBool, before), KnownIntegers(op, 2, "the new shape")));
  const Value positions = Sum(op[0] * Tensor::Vector(RowMajorStrides(before)), 1, kKeepDims);
  const Value sizes = op.Constant(Tensor::Vector(after));
  const Value above =
      primitive::Div(positions, op.Constant(Tensor::Vector(RowMajorStrides(after))));
  return std::vector{primitive::Rem(above, sizes), sizes};
}

// The entries come out by row, and otherwise in their order.
Values ExpandFillEmptyRows(const Expansion& op) {
  const Dims shape = KnownIntegers(op, 2, "the shape");
  const int64_t count = OfRank(op[1], 1, "the values").shape()[0].size();
  if (shape.empty()) Fail("shape-mismatch", "a sparse scalar has no rows");
  const Value rows = Column(OfSizes(op[0], {count, std::ssize(shape)}, "the indices"), 0);
  const Value is_empty = Scatter(Filled(op, true, {shape[0]}), rows, Filled(op, false, {count}));
  const Value added = TruePositions(op, is_empty);
  const Value order = Sort(Concat({rows, added}, 0)).indices;
  const Value coordinates =
      Concat({op[0], Pad(ExpandDims(added, 1), {0, 0}, {0, std::ssize(shape) - 1})}, 0);
  const Value values = Pad(op[1], {0}, SizesOf(added), OfRank(op[3], 0, "the default"));
  const Value places = Scatter(ZerosLike(order), order, Positions(order, 0));
  return std::vector{Gather(coordinates, order), Gather(values, order), is_empty,
                     Slice(places, 0, {0, count})};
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
