// Reading and writing at positions that are data.

#include <algorithm>

#include "frontend/node.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"

namespace sluice::primitive {
namespace {

TensorType InferGather(const Inference& op) {
  const Sizes x = SizesOfRank(op[0], 4);
  const Sizes indices = SizesOfRank(op[1], 2);
  Expect(op[1].dtype == kI64 && indices[0] == x[0], "i64 indices for each batch");
  Expect(x[2] > 0, "something to gather from");
  return {op[0].dtype, {x[0], x[1], indices[1], x[3]}};
}

Tensor EvaluateGather(const Evaluation& op) {
  const Dims& x = op[0].dims();
  const int64_t count = op[1].dims()[1];
  const int64_t row_bytes = x[3] * SizeOf(op[0].dtype());
  Tensor result = Tensor::Uninitialized(op.result.dtype, op.result.shape.sizes());
  auto target = result.mutable_bytes().begin();
  for (int64_t table = 0; table < x[0] * x[1]; ++table) {
    for (const int64_t index : op[1].data<int64_t>().subspan(table / x[1] * count, count)) {
      const int64_t row = (table * x[2]) + std::clamp<int64_t>(index, 0, x[2] - 1);
      target = std::ranges::copy(op[0].bytes().subspan(row * row_bytes, row_bytes), target).out;
    }
  }
  return result;
}

// A scatter into zeros, which is the form that `AsRows` and the simplifier keep sparse.
Value GatherGradient(const Backward& op) {
  const Sizes x = SizesOf(op[0]);
  const Size tables = x[0] * x[1];
  const Size count = SizeAt(op[1], 1);
  Value rows = Reshape(Clip(op[1], 0, SizeLike(op[1], x[2] - 1)), {x[0], 1, count});
  if (tables > 1)
    rows =
        rows + Reshape(Iota(*op[0].node()->store, tables) * SizeLike(rows, x[2]), {x[0], x[1], 1});
  return Reshape(Scatter(Filled(op[0], 0, {tables * x[2], x[3]}), Reshape(rows, {tables * count}),
                         Reshape(op.gradient, {tables * count, x[3]}), Combine::kAdd),
                 x);
}

const OpDef& kGather = RegisterOp({.name = "gather",
                                   .traits = {.kind = Kind::kCopy,
                                              .picks_elements = true,
                                              .takes_indices = true,
                                              .rereads_operands = true},
                                   .infer = InferGather,
                                   .evaluate = EvaluateGather,
                                   .gradient = GatherGradient});

TensorType InferScatter(const Inference& op) {
  const Sizes x = SizesOfRank(op[0], 2);
  Expect(op[1].dtype == kI64, "i64 indices");
  Expect(op[2] == TensorType{op[0].dtype, {SizesOfRank(op[1], 1)[0], x[1]}},
         "a row for each index");
  return op[0];
}

Tensor EvaluateScatter(const Evaluation& op) {
  const int64_t width = op[0].dims()[1];
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const Combine combiner = op.Get(kCombinerAttr);
    const auto combine = scalar::Combiner<Wide>(combiner);
    const std::span<const int64_t> indices = op[1].data<int64_t>();
    // In this order, the updates to a row are together, so that a sum is rounded only once.
    std::vector<int64_t> order = AxisRange(0, std::ssize(indices));
    std::ranges::sort(order, {}, [&](int64_t j) { return std::pair(indices[j], j); });
    Tensor result = op[0];
    std::vector<Wide> row(width);
    std::vector<Wide> update(width);
    int64_t summing = -1;  // The row that `row` has the unrounded total of.
    for (const int64_t j : order) {
      const int64_t index = indices[j];
      if (index < 0 || index >= op[0].dims()[0]) continue;
      if (index != summing) ReadElements<Wide>(result, index * width, row);
      if (combiner == Combine::kAdd) summing = index;
      ReadElements<Wide>(op[2], j * width, update);
      std::ranges::transform(row, update, row.begin(), combine);
      WriteElements<Wide>(result, index * width, row);
    }
    return result;
  });
}

Value ScatterGradient(const Backward& op) {
  const Combine combiner = op.Get(kCombinerAttr);
  const Size rows = SizeAt(op[0], 0);
  const Size count = SizeAt(op[1], 0);
  const bool of_updates = op.input == 2;
  // The rows of `table` beside the operand in question.
  const auto beside = [&](Value table) {
    if (!of_updates) return table;
    const Size width = SizeAt(table, 1);
    const Value picked = Gather(Reshape(table, {1, 1, rows, width}), Reshape(op[1], {1, count}));
    return Where(
        Reshape(Cast(op[1], kU64) < SizeValue(*op[1].node()->store, rows, kU64), {count, 1}),
        Reshape(picked, {count, width}), 0);
  };
  if (combiner == Combine::kAdd) return beside(op.gradient);
  if (combiner == Combine::kReplace) {
    if (!of_updates) return Scatter(op.gradient, op[1], Filled(op[2], 0), combiner);
    if (count == 1) return beside(op.gradient);
    const Value order = Reshape(Iota(*op[0].node()->store, count), {count, 1});
    const Value last = Scatter(Filled(order, 0, {rows, 1}), op[1], order, combiner);
    return Where(Equal(beside(last), order), beside(op.gradient), 0);
  }
  const Value own = op[op.input];
  const auto tally = [&](Value in_table, Value in_updates) {
    return beside(
        Scatter(Cast(in_table, own.dtype()), op[1], Cast(in_updates, own.dtype()), Combine::kAdd));
  };
  if (combiner == Combine::kMul) {
    const auto without_zeros = [](Value x) { return Where(Equal(x, 0), 1, x); };
    const Value product =
        beside(Scatter(without_zeros(op[0]), op[1], without_zeros(op[2]), combiner));
    const Value other_zeros =
        tally(Equal(op[0], 0), Equal(op[2], 0)) - Cast(Equal(own, 0), own.dtype());
    return Where(Equal(other_zeros, 0), beside(op.gradient) * product / without_zeros(own), 0);
  }
  // Equal largest, or smallest, share.
  const Value totals =
      Gather(Reshape(op.result, {1, 1, rows, SizeAt(op[0], 1)}), Reshape(op[1], {1, count}));
  const Value ties = tally(Equal(op[0], op.result), Equal(op[2], Reshape(totals, SizesOf(op[2]))));
  return Where(Equal(own, beside(op.result)), beside(op.gradient) / Maximum(ties, 1), 0);
}

const OpDef& kScatter = RegisterOp(
    {.name = "scatter",
     .attributes = {kCombinerAttr},
     .traits = {.kind = Kind::kSequential, .picks_elements = true, .takes_indices = true},
     .infer = InferScatter,
     .evaluate = EvaluateScatter,
     .gradient = ScatterGradient});

}  // namespace

Value Gather(Value x, Value indices) { return Apply(kGather, {x, indices}); }

Value Scatter(Value x, Value indices, Value updates, Combine combiner) {
  return Apply(kScatter, {x, indices, updates}, {{kCombinerAttr, combiner}});
}

}  // namespace sluice::primitive
