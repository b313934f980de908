#include <limits>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/sorting.h"

namespace sluice::onnx {
namespace {

using Reducer = Value (*)(Value, const Axes&, KeepDims, Location);

constexpr const char* kReduce = "T, i64? -> T";
constexpr const char* kAxes = "axes keepdims noop_with_empty_axes";

Value Reduced(const Invocation& op, Reducer reducer, Value x) {
  const Dims axes = op.IntsOrInput("axes", 1);
  const bool all = axes.empty() && !op.Flag("noop_with_empty_axes");
  return reducer(x, all ? Axes() : Axes(axes), op.Flag("keepdims", true) ? kKeepDims : kDropDims,
                 {});
}

auto Plain(Reducer of_numbers, Reducer of_bools = nullptr) {
  return [=](const Invocation& op) {
    return Reduced(op, op[0].dtype() == kBool && of_bools ? of_bools : of_numbers, op[0]);
  };
}

auto InFloats(Value (*function)(const Invocation&, Value)) {
  return [=](const Invocation& op) { return As(function(op, Widened(op[0])), op[0].dtype()); };
}

auto Position(Value (*first)(Value, int64_t, Location)) {
  return [=](const Invocation& op) {
    const int axis = op.Axis(0, op[0].rank());
    const Value position = op.Flag("select_last_index")
                               ? primitive::SizeValue(op.store, SizeAt(op[0], axis) - 1) -
                                     first(Reverse(op[0], axis), axis, {})
                               : first(op[0], axis, {});
    return op.Flag("keepdims", true) ? ExpandDims(position, axis) : position;
  };
}

auto Running(Value (*total)(Value, int64_t, CumulativeOptions, Location)) {
  return [=](const Invocation& op) {
    return total(op[0], KnownInteger(op, 1, "the axis"),
                 {.exclusive = op.Flag("exclusive"), .reverse = op.Flag("reverse")}, {});
  };
}

// Each pass doubles the run of elements that a total covers. One shift for a whole row, by its
// largest element, would lose the totals before that element.
Value LogCumSumExp(const Invocation& op, Value x) {
  const int axis = op.Axis(0, x.rank());
  const Size length = SizeAt(x, axis);
  Dims low(x.rank(), 0);
  for (low[axis] = 1; low[axis] < length; low[axis] *= 2) {
    const Value padded = Pad(x, low, Dims(x.rank(), 0), -std::numeric_limits<double>::infinity());
    const Value earlier = SliceBySizes(padded, axis, 0, length);
    const Value larger = Maximum(x, earlier);
    const Value is_finite = IsFinite(larger);
    const Value gap = Where(is_finite, Minimum(x, earlier) - larger, 0);
    x = Where(is_finite, larger + Log1p(Exp(gap)), larger);
  }
  return x;
}

// The results are sorted whether or not `sorted` asks for it.
Values ExpandTopK(const Invocation& op) {
  const int axis = op.Axis(-1, op[0].rank());
  const int64_t k = op.HasInput(1) ? KnownInteger(op, 1, "`k`") : op.Get<int64_t>("k");
  if (k < 0 || k > SizeAt(op[0], axis)) {
    Fail("shape-mismatch", "cannot take the top %d along axis %d of %s", k, axis,
         ToString(op[0].type()));
  }
  const Value rows = SwapAxes(op[0], axis, -1);
  const Sorted sorted = op.Flag("largest", true) ? TopK(rows, k) : Sort(rows);
  const auto first_k = [&](Value x) { return SwapAxes(Slice(x, -1, {0, k}), axis, -1); };
  return std::vector{first_k(sorted.values), first_k(sorted.indices)};
}

const bool kRegistered = RegisterOnnxOps({
    {"ReduceSum", 1, kReduce, kAxes, Plain(Sum)},
    {"ReduceProd", 1, kReduce, kAxes, Plain(Prod)},
    {"ReduceMean", 1, kReduce, kAxes, Plain(Mean)},
    {"ReduceMax", 1, kReduce, kAxes, Plain(Max, Any)},
    {"ReduceMin", 1, kReduce, kAxes, Plain(Min, All)},
    {"ReduceL1", 1, kReduce, kAxes,
     [](const Invocation& op) { return Reduced(op, Sum, Abs(op[0])); }},
    {"ReduceSumSquare", 1, kReduce, kAxes,
     [](const Invocation& op) {
       return As(Reduced(op, Sum, Square(AtLeastF32(op[0]))), op[0].dtype());
     }},
    {"ReduceL2", 1, kReduce, kAxes,
     InFloats([](const Invocation& op, Value x) { return Sqrt(Reduced(op, Sum, Square(x))); })},
    {"ReduceLogSum", 1, kReduce, kAxes,
     InFloats([](const Invocation& op, Value x) { return Log(Reduced(op, Sum, x)); })},
    {"ReduceLogSumExp", 1, kReduce, kAxes,
     InFloats([](const Invocation& op, Value x) { return Reduced(op, LogSumExp, x); })},

    {"ArgMax", 1, "T -> i64", "axis keepdims select_last_index", Position(ArgMax)},
    {"ArgMin", 1, "T -> i64", "axis keepdims select_last_index", Position(ArgMin)},
    {"CumSum", 11, "T, _ -> T", "exclusive reverse", Running(CumSum)},
    {"CumProd", 26, "T, _ -> T", "exclusive reverse", Running(CumProd)},
    {"LogCumSumExp", 29, "T -> T", "axis", InFloats(LogCumSumExp)},
    {"TopK", 1, "T, i64? -> T, i64", "axis k largest sorted", ExpandTopK},
});

}  // namespace
}  // namespace sluice::onnx
