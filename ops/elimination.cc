#include "ops/elimination.h"

#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

Value Always(Value model) { return model.node()->store->Constant(true); }

Value RowNumbers(Value matrices) { return ExpandDims(Positions(matrices, 1), 1); }

// The rows with those numbers, or the nearest ones that exist. `rows` is [count], [batch, count] or
// a scalar, which keeps its axis.
Value RowsAt(Value matrices, Value rows) {
  const Sizes sizes = {SizeAt(matrices, 0), rows.rank() > 0 ? SizeAt(rows, -1) : Size(1)};
  return Squeeze(primitive::Gather(ExpandDims(matrices, 1), primitive::Broadcast(rows, sizes)),
                 {1});
}

Value ColumnsAt(Value matrices, Value columns) {
  return SwapAxes(RowsAt(SwapAxes(matrices), columns));
}

// A step of these loops passes over all that they carry, so a large matrix is cut in two, and a
// matmul joins the halves. Each cut doubles the code.
constexpr int kMostCuts = 3;
constexpr int64_t kSmallestHalf = 16;

// The size of the first half, or zero for no cut.
int64_t HalfOf(Value matrices, int cuts) {
  const Size n = SizeAt(matrices, 1);
  return cuts > 0 && n.is_constant() && n >= 2 * kSmallestHalf ? int64_t{n} / 2 : 0;
}

Value HalfAlong(Value matrices, int axis, int64_t half, bool is_second) {
  return is_second ? SliceBySizes(matrices, axis, half, SizeAt(matrices, axis))
                   : SliceBySizes(matrices, axis, 0, half);
}

Value Quarter(Value matrices, int64_t half, bool is_below, bool is_right) {
  return HalfAlong(HalfAlong(matrices, 1, half, is_below), 2, half, is_right);
}

// A loop over a matrix's columns, a panel at a time. The steps within a panel touch only
// that, and one matmul does the rest.
class Panels {
 public:
  explicit Panels(Value matrices) : loop(Always(matrices)) {
    constexpr int64_t kWidth = 16;
    const Size n = SizeAt(matrices, 2);
    const int64_t width = n.is_constant() ? std::min<int64_t>(n, kWidth) : kWidth;
    first = loop.iteration() * width;
    columns = first + primitive::Iota(*matrices.node()->store, width);
    end = Minimum(first + width, primitive::SizeLike(first, n));
    goes_on = end < primitive::SizeLike(first, n);
  }

  primitive::LoopBuilder loop;
  Value first;
  Value columns;  // In the last panel, they may go beyond `end`.
  Value end;
  Value goes_on;
};

Value SubstituteByRows(Value matrices, Value right, bool is_lower) {
  const Value numbers = RowNumbers(matrices);
  const Value n = primitive::SizeLike(numbers, SizeAt(matrices, 1));
  primitive::LoopBuilder loop(Always(matrices));
  const Value rows = loop.Carry(right);
  const Value next = is_lower ? loop.iteration() : n - 1 - loop.iteration();
  const Value column = ColumnsAt(matrices, next);
  const Value unknown = RowsAt(rows, next) / RowsAt(column, next);
  const Value is_later = is_lower ? numbers > next : numbers < next;
  loop.SetSuccessor(
      rows, Where(Equal(numbers, next), unknown, Where(is_later, rows - (column * unknown), rows)));
  loop.Finish(loop.iteration() + 1 < n);
  return loop.ResultOf(rows);
}

// It builds the transpose, so that a panel is a few whole rows.
Value CholeskyByPanels(Value matrices) {
  const Value numbers = Positions(matrices, 2);
  Panels panels(matrices);
  const Value upper = panels.loop.CarryZeros(kF64, SizesOf(matrices));
  const Value left = SwapAxes(ColumnsAt(matrices, panels.columns)) -
                     MatMul(SwapAxes(ColumnsAt(upper, panels.columns)), upper);

  primitive::LoopBuilder loop(Always(matrices));
  const Value panel = loop.CarryZeros(kF64, SizesOf(left));
  const Value step = panels.first + loop.iteration();
  const Value row =
      RowsAt(left, loop.iteration()) - Sum(panel * ColumnsAt(panel, step), 1, kKeepDims);
  const Value is_next = Equal(RowNumbers(panel), loop.iteration()) & (numbers >= step);
  loop.SetSuccessor(panel, Where(is_next, row / Sqrt(ColumnsAt(row, step)), panel));
  loop.Finish(step + 1 < panels.end);

  const Value within = Positions(upper, 1) - panels.first;
  panels.loop.SetSuccessor(upper,
                           Where((ExpandDims(within, 1) >= 0) & (RowNumbers(upper) < panels.end),
                                 RowsAt(loop.ResultOf(panel), within), upper));
  panels.loop.Finish(panels.goes_on);
  return SwapAxes(panels.loop.ResultOf(upper));
}

Value SubstituteByHalves(Value matrices, Value right, bool is_lower, int cuts) {
  const int64_t half = HalfOf(matrices, cuts);
  if (half == 0) return SubstituteByRows(matrices, right, is_lower);
  const auto solve = [&](bool is_second, Value rows) {
    return SubstituteByHalves(Quarter(matrices, half, is_second, is_second), rows, is_lower,
                              cuts - 1);
  };
  const Value known = solve(!is_lower, HalfAlong(right, 1, half, !is_lower));
  const Value rest =
      solve(is_lower, HalfAlong(right, 1, half, is_lower) -
                          MatMul(Quarter(matrices, half, is_lower, !is_lower), known));
  return is_lower ? Concat({known, rest}, 1) : Concat({rest, known}, 1);
}

Value CholeskyByHalves(Value matrices, int cuts) {
  const int64_t half = HalfOf(matrices, cuts);
  if (half == 0) return CholeskyByPanels(matrices);
  const Value first = CholeskyByHalves(Quarter(matrices, half, false, false), cuts - 1);
  const Value turned = SubstituteByHalves(first, SwapAxes(Quarter(matrices, half, true, false)),
                                          /*is_lower=*/true, cuts - 1);
  const Value below = SwapAxes(turned);
  const Value second =
      CholeskyByHalves(Quarter(matrices, half, true, true) - MatMul(below, turned), cuts - 1);
  return Concat({Concat({first, ZerosLike(turned)}, 2), Concat({below, second}, 2)}, 1);
}

}  // namespace

Value DiagonalNumbers(Value matrices) {
  return Positions(matrices, -1) - ExpandDims(Positions(matrices, -2), 1);
}

// A panel's column is a unit vector once it is done, so its place takes a column of the row
// operations instead: what each row gets of that step's pivot row.
Elimination Eliminate(Value matrices, Value right) {
  const Size n = SizeAt(matrices, 1);
  const Value ones = primitive::Filled(matrices, 1, {SizeAt(matrices, 0), 1, 1});
  const Value zeros = ZerosLike(ones);
  const Value augmented = Concat({matrices, right}, 2);
  const Value numbers = RowNumbers(matrices);
  const Value in_order = primitive::Broadcast(numbers, {SizeAt(matrices, 0), n, 1});
  Panels panels(matrices);
  const Value all = panels.loop.Carry(augmented);
  const Value earlier_sign = panels.loop.Carry(ones);
  const Value earlier_logarithm = panels.loop.Carry(zeros);
  const Value untouched = ColumnsAt(all, panels.columns);

  primitive::LoopBuilder loop(Always(matrices));
  const Value panel = loop.Carry(untouched);
  const Value order = loop.Carry(in_order);
  const Value sign = loop.Carry(earlier_sign);
  const Value logarithm = loop.Carry(earlier_logarithm);
  const Value step = panels.first + loop.iteration();
  const Value column = ColumnsAt(panel, loop.iteration());
  const Value best = ArgMax(Where(numbers >= step, Abs(column), -1), 1);
  const Value is_best = Equal(numbers, ExpandDims(best, 1));
  const Value is_step = Equal(panels.columns, step);
  const Value pivot = RowsAt(column, best);
  const Value unit = Where(is_step, 1, RowsAt(panel, best)) / Where(Equal(pivot, 0), 1, pivot);
  const auto displaced = [&](Value x) { return Where(is_best, RowsAt(x, step), x); };
  loop.SetSuccessor(panel, Where(Equal(numbers, step), unit,
                                 Where(is_step, 0, displaced(panel)) - (displaced(column) * unit)));
  loop.SetSuccessor(order, Where(Equal(numbers, step), RowsAt(order, best), displaced(order)));
  loop.SetSuccessor(sign, Where(ExpandDims(Equal(best, step), 1), sign, -sign) * Sign(pivot));
  loop.SetSuccessor(logarithm, logarithm + Log(Abs(pivot)));
  loop.Finish(step + 1 < panels.end);

  const Value swapped = RowsAt(all, Squeeze(loop.ResultOf(order), {2}));
  const Value is_used = panels.columns < panels.end;
  const Value shares = MatMul(Where(is_used, loop.ResultOf(panel), 0),
                              Where(ExpandDims(is_used, 1), RowsAt(swapped, panels.columns), 0));
  panels.loop.SetSuccessor(
      all, Where((numbers >= panels.first) & (numbers < panels.end), 0, swapped) + shares);
  panels.loop.SetSuccessor(earlier_sign, loop.ResultOf(sign));
  panels.loop.SetSuccessor(earlier_logarithm, loop.ResultOf(logarithm));
  panels.loop.Finish(panels.goes_on);
  return {SliceBySizes(panels.loop.ResultOf(all), 2, SizeAt(matrices, 2), SizeAt(all, 2)),
          panels.loop.ResultOf(earlier_sign), panels.loop.ResultOf(earlier_logarithm)};
}

// What has been eliminated has no more part in a determinant, so a large matrix goes by halves.
std::pair<Value, Value> SignAndLogarithm(Value matrices) {
  const Size n = SizeAt(matrices, 1);
  const Size first = n.is_constant() && n >= 2 * kSmallestHalf ? n / 2 : n;
  const Elimination found =
      Eliminate(SliceBySizes(matrices, 2, 0, first), SliceBySizes(matrices, 2, first, n));
  if (Same(first, n)) return {found.sign, found.logarithm};
  const auto [sign, logarithm] = SignAndLogarithm(SliceBySizes(found.solution, 1, first, n));
  return {found.sign * sign, found.logarithm + logarithm};
}

Value Substitute(Value matrices, Value right, bool is_lower) {
  return SubstituteByHalves(matrices, right, is_lower, kMostCuts);
}

Value CholeskyFactor(Value matrices) { return CholeskyByHalves(matrices, kMostCuts); }

}  // namespace sluice
