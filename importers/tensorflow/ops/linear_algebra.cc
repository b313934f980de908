// Solving and factoring batches of small matrices, in f64 and a column at a time.

#include <limits>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

// As [batch, n, n].
Value Squares(Value x) {
  RequireDType(x.type(), Accepts::kFloats, "the matrices");
  RequireMinimumRank(x.type(), 2, "the matrices");
  const Dims sizes = SizesOf(x);
  if (x.shape()[-1] != x.shape()[-2])
    Fail("shape-mismatch", "the matrices must be square, not %s", ToString(x.type()));
  return primitive::Reshape(Cast(x, kF64),
                            {Product(sizes, 0, sizes.size() - 2), sizes.back(), sizes.back()});
}

Value RowNumbers(Value matrices) { return ExpandDims(Positions(matrices, 1), 1); }

// Each keeps its axis. `row` is one number, or one for each matrix.
Value RowAt(Value matrices, Value row) {
  const Dims sizes = SizesOf(matrices);
  return Squeeze(primitive::Gather(ExpandDims(matrices, 1), BroadcastTo(row, {sizes[0], 1})), {1});
}

Value ColumnAt(Value matrices, Value column) { return SwapAxes(RowAt(SwapAxes(matrices), column)); }

struct Elimination {
  Value solution;
  Value sign;  // These two are the determinant's, as [batch, 1, 1].
  Value logarithm;
};

// Gauss and Jordan's, with partial pivoting.
Elimination Eliminate(const Expansion& op, Value matrices, Value right) {
  const int64_t n = matrices.shape()[1].size();
  const Value ones = Filled(op, 1.0, {matrices.shape()[0].size(), 1, 1});
  const Value zeros = ZerosLike(ones);
  if (n == 0) return {right, ones, zeros};
  const Value augmented = Concat({matrices, right}, 2);
  primitive::LoopBuilder loop(op.Constant(true));
  const Value step = loop.iteration();
  const Value all = loop.Carry(augmented);
  const Value sign = loop.Carry(ones);
  const Value logarithm = loop.Carry(zeros);

  const Value numbers = RowNumbers(all);
  const Value best = ArgMax(Where(numbers >= step, Abs(ColumnAt(all, step)), -1), 1);
  const Value row = RowAt(all, best);
  const Value pivot = ColumnAt(row, step);
  const Value swapped = Where(Equal(numbers, ExpandDims(best, 1)), RowAt(all, step), all);
  const Value unit = row / Where(Equal(pivot, 0), 1, pivot);
  loop.SetSuccessor(all,
                    Where(Equal(numbers, step), unit, swapped - (ColumnAt(swapped, step) * unit)));
  loop.SetSuccessor(sign, Where(ExpandDims(Equal(best, step), 1), sign, -sign) * Sign(pivot));
  loop.SetSuccessor(logarithm, logarithm + Log(Abs(pivot)));
  loop.Finish(step + 1 < n);
  return {Slice(loop.ResultOf(all), 2, {.start = n}), loop.ResultOf(sign),
          loop.ResultOf(logarithm)};
}

bool IsAdjoint(const Expansion& op) { return op.attributes.GetOr("adjoint", false); }

void RequireInvertible(Value holds) {
  primitive::Assert(All(holds), "invalid-argument", "a matrix is not invertible");
}

// Takes [batch, n, n] and [batch, n, k].
using Method = Value (*)(const Expansion& op, Value matrices, Value right);

Value ByElimination(const Expansion& op, Value matrices, Value right) {
  const Elimination result = Eliminate(op, matrices, right);
  RequireInvertible(NotEqual(result.sign, 0));
  return result.solution;
}

// Reads one triangle, and never swaps rows: each unknown comes from the equations before it alone.
Value BySubstitution(const Expansion& op, Value matrices, Value right) {
  const int64_t n = matrices.shape()[1].size();
  if (n == 0) return right;
  const bool is_lower = op.attributes.GetOr("lower", true) != IsAdjoint(op);
  const Value numbers = RowNumbers(matrices);
  RequireInvertible(NotEqual(Positions(matrices, 2), numbers) | NotEqual(matrices, 0));
  primitive::LoopBuilder loop(op.Constant(true));
  const Value rows = loop.Carry(right);
  const Value next = is_lower ? loop.iteration() : n - 1 - loop.iteration();
  const Value column = ColumnAt(matrices, next);
  const Value unknown = RowAt(rows, next) / RowAt(column, next);
  const Value is_later = is_lower ? numbers > next : numbers < next;
  loop.SetSuccessor(
      rows, Where(Equal(numbers, next), unknown, Where(is_later, rows - (column * unknown), rows)));
  loop.Finish(loop.iteration() + 1 < n);
  return loop.ResultOf(rows);
}

Value Solved(const Expansion& op, Method method, Value matrices, Value right) {
  const Dims sizes = SizesOf(right);
  const Value squares = Squares(IsAdjoint(op) ? SwapAxes(matrices) : matrices);
  const Dims flat = {squares.shape()[0].size(), squares.shape()[1].size(), sizes.back()};
  const Value solution = method(op, squares, primitive::Reshape(Cast(right, kF64), flat));
  return Cast(primitive::Reshape(solution, sizes), matrices.dtype());
}

// The batches of the two operands broadcast.
template <Method kMethod>
Value ExpandSolve(const Expansion& op) {
  const Value matrices = op[0];
  RequireMinimumRank(matrices.type(), 2, "the matrices");
  RequireMinimumRank(op[1].type(), 2, "the right-hand sides");
  if (op[1].shape()[-2] != matrices.shape()[-2])
    Fail("shape-mismatch", "cannot solve %s for %s", ToString(matrices.type()),
         ToString(op[1].type()));
  const Shape common =
      BroadcastShapes(WithDim(matrices.shape(), -1, 1), WithDim(op[1].shape(), -1, 1));
  const auto spread = [&](Value x) {
    return BroadcastTo(x, WithDim(common, -1, x.shape()[-1]).sizes());
  };
  return Solved(op, kMethod, spread(matrices), spread(op[1]));
}

// Each element's column less its row.
Value DiagonalNumbers(Value x) {
  const Value squares = Squares(x);
  return Positions(squares, 2) - RowNumbers(squares);
}

Value ExpandInverse(const Expansion& op) {
  return Solved(op, ByElimination, op[0],
                BroadcastTo(Equal(DiagonalNumbers(op[0]), 0), SizesOf(op[0])));
}

template <bool kAsLogarithm>
Values ExpandDeterminant(const Expansion& op) {
  const Value squares = Squares(op[0]);
  const Elimination result = Eliminate(op, squares, Slice(squares, 2, {0, 0}));
  Dims batch = SizesOf(op[0]);
  batch.resize(batch.size() - 2);
  const auto shaped = [&](Value x) { return Cast(primitive::Reshape(x, batch), op[0].dtype()); };
  if (kAsLogarithm) return std::vector{shaped(result.sign), shaped(result.logarithm)};
  return shaped(result.sign * Exp(result.logarithm));
}

// It reads only the lower triangle. As in TensorFlow, a matrix that has no factor gives NaN there.
Value ExpandCholesky(const Expansion& op) {
  const Value squares = Squares(op[0]);
  const int64_t n = squares.shape()[1].size();
  if (n == 0) return op[0];
  primitive::LoopBuilder loop(op.Constant(true));
  const Value step = loop.iteration();
  const Value factor = loop.CarryZeros(kF64, SizesOf(squares));
  const Value column = ColumnAt(squares, step) - Sum(factor * RowAt(factor, step), 2, kKeepDims);
  const Value is_next = Equal(Positions(factor, 2), step) & (RowNumbers(factor) >= step);
  loop.SetSuccessor(factor, Where(is_next, column / Sqrt(RowAt(column, step)), factor));
  loop.Finish(step + 1 < n);
  const Value lower = loop.ResultOf(factor);
  const Value is_void = Any(IsNan(lower), {1, 2}, kKeepDims) & (DiagonalNumbers(op[0]) <= 0);
  const Value result = Where(is_void, std::numeric_limits<double>::quiet_NaN(), lower);
  return Cast(primitive::Reshape(result, SizesOf(op[0])), op[0].dtype());
}

Value ExpandCross(const Expansion& op) {
  if (op[0].shape()[-1] != Dim(3))
    Fail("shape-mismatch", "a cross product needs vectors of 3, not %s", ToString(op[0].type()));
  const auto turned = [](Value x, int64_t by) {
    return Concat({Slice(x, -1, {.start = by}), Slice(x, -1, {0, by})}, -1);
  };
  const Value b = OfSizes(op[1], SizesOf(op[0]), "the second operand");
  return (turned(op[0], 1) * turned(b, 2)) - (turned(op[0], 2) * turned(b, 1));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"MatrixInverse", "T -> T", ExpandInverse},
    {"MatrixSolve", "T, T -> T", ExpandSolve<ByElimination>},
    {"MatrixTriangularSolve", "T, T -> T", ExpandSolve<BySubstitution>},
    {"MatrixDeterminant", "T -> T", ExpandDeterminant<false>},
    {"LogMatrixDeterminant", "T -> sign:T, log_abs_determinant:T", ExpandDeterminant<true>},
    {"Cholesky", "T -> T", ExpandCholesky},
    {"Cross", "T, T -> T", ExpandCross},
});

}  // namespace
}  // namespace sluice::tensorflow
