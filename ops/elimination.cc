#include "ops/elimination.h"

#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

Value Always(Value model) { return model.node()->store->Constant(true); }

Value RowNumbers(Value matrices) { return ExpandDims(Positions(matrices, 1), 1); }

// Each keeps its axis. `row` is one number, or one for each matrix.
Value RowAt(Value matrices, Value row) {
  return Squeeze(primitive::Gather(ExpandDims(matrices, 1),
                                   primitive::Broadcast(row, {SizeAt(matrices, 0), 1})),
                 {1});
}

Value ColumnAt(Value matrices, Value column) { return SwapAxes(RowAt(SwapAxes(matrices), column)); }

}  // namespace

Value DiagonalNumbers(Value matrices) {
  return Positions(matrices, -1) - ExpandDims(Positions(matrices, -2), 1);
}

Elimination Eliminate(Value matrices, Value right) {
  const Size n = SizeAt(matrices, 1);
  const Value ones = primitive::Filled(matrices, 1, {SizeAt(matrices, 0), 1, 1});
  const Value zeros = ZerosLike(ones);
  const Value augmented = Concat({matrices, right}, 2);
  primitive::LoopBuilder loop(Always(matrices));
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
  loop.Finish(step + 1 < primitive::SizeLike(step, n));
  return {SliceBySizes(loop.ResultOf(all), 2, n, SizeAt(all, 2)), loop.ResultOf(sign),
          loop.ResultOf(logarithm)};
}

Value Substitute(Value matrices, Value right, bool is_lower) {
  const Value numbers = RowNumbers(matrices);
  const Value n = primitive::SizeLike(numbers, SizeAt(matrices, 1));
  primitive::LoopBuilder loop(Always(matrices));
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

Value CholeskyFactor(Value matrices) {
  primitive::LoopBuilder loop(Always(matrices));
  const Value step = loop.iteration();
  const Value factor = loop.CarryZeros(kF64, SizesOf(matrices));
  const Value column = ColumnAt(matrices, step) - Sum(factor * RowAt(factor, step), 2, kKeepDims);
  const Value is_next = Equal(Positions(factor, 2), step) & (RowNumbers(factor) >= step);
  loop.SetSuccessor(factor, Where(is_next, column / Sqrt(RowAt(column, step)), factor));
  loop.Finish(step + 1 < primitive::SizeLike(step, SizeAt(matrices, 1)));
  return loop.ResultOf(factor);
}

}  // namespace sluice
