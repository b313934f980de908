// The primitives that combine or order the elements along an axis.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

constexpr Attr<bool> kDescendingAttr("descending");

bool Selects(const Inference& op) {
  const Combine combiner = op.Get(kCombinerAttr);
  return combiner == Combine::kMax || combiner == Combine::kMin;
}

void ExpectCombiner(const Inference& op) {
  Expect(op.Get(kCombinerAttr) != Combine::kReplace, "a combiner that merges");
}

TensorType InferReduce(const Inference& op) {
  ExpectCombiner(op);
  const auto& axes = op.Get(kAxesAttr);
  Expect(std::ranges::is_sorted(axes) && NormalizeAxes(axes, op[0].shape.rank()) == axes,
         "rising axes");
  Sizes sizes = op[0].shape.symbolic_sizes();
  for (const int64_t axis : axes) sizes[axis] = 1;
  return {op[0].dtype, sizes};
}

Tensor EvaluateReduce(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  const Combine combiner = op.Get(kCombinerAttr);
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const auto combine = scalar::Combiner<Wide>(combiner);
    const std::vector<Wide> x = Elements<Wide>(op[0]);
    std::vector<Wide> totals(ElementCount(dims),
                             Elements<Wide>(scalar::IdentityOf(combiner, op.result.dtype))[0]);
    ForEachPosition(op[0].dims(), {RowMajorStrides(op[0].dims())},
                    BroadcastView(dims, op[0].dims()),
                    [&](int64_t from, int64_t to) { totals[to] = combine(totals[to], x[from]); });
    return FromElements(op.result.dtype, dims, totals);
  });
}

// These two work along the middle axis of three.
Value Reversed(Value x) { return Slice(x, {0, SizeAt(x, 1) - 1, 0}, {1, -1, 1}, SizesOf(x)); }

Value Delayed(Value x, int64_t steps, int fill) {
  const Value padded = Pad(x, Filled(x, fill, {}), {0, steps, 0}, {0, 0, 0});
  return Slice(padded, {0, 0, 0}, {1, 1, 1}, SizesOf(x));
}

// For each element, the product of the others along `axis`. Dividing would not do for zeros.
Value ProductOfOthers(Value x, int64_t axis) {
  const Sizes sizes = SizesOf(x);
  x = Reshape(x, {Product(sizes, 0, axis), sizes[axis], Product(sizes, axis + 1, sizes.size())});
  const auto of_earlier = [](Value factors) {
    return Delayed(Cumulative(factors, Combine::kMul), 1, 1);
  };
  return Reshape(of_earlier(x) * Reversed(of_earlier(Reversed(x))), sizes);
}

Value ReduceGradient(const Backward& op) {
  const Combine combiner = op.Get(kCombinerAttr);
  const auto& axes = op.Get(kAxesAttr);
  if (combiner == Combine::kAdd) return Broadcast(op.gradient, SizesOf(op[0]));
  if (combiner == Combine::kMul) {
    Value gradient = op.gradient;
    Value partial = op[0];
    for (const int64_t axis : axes) {
      gradient = gradient * ProductOfOthers(partial, axis);
      partial = Reduce(partial, combiner, {axis});
    }
    return gradient;
  }
  // Equal largest, or smallest, share.
  const auto is_chosen = [&] { return Equal(op[0], op.result); };
  const Value share = InAtLeastF32(op.gradient, [&](Value gradient) {
    return gradient / Reduce(Cast(is_chosen(), gradient.dtype()), Combine::kAdd, axes);
  });
  return Where(is_chosen(), share, 0);
}

const OpDef& kReduce = RegisterOp({.name = "reduce",
                                   .attributes = {kCombinerAttr, kAxesAttr},
                                   .traits = {.kind = Kind::kReduction, .picks_elements = true},
                                   .infer = InferReduce,
                                   .evaluate = EvaluateReduce,
                                   .gradient = ReduceGradient});

TensorType InferArgReduce(const Inference& op) {
  Expect(Selects(op), "a combiner that selects");
  Sizes sizes = op[0].shape.symbolic_sizes();
  Expect(std::exchange(sizes[AxisOf(op)], 1) > 0, "an axis that is not empty");
  return {kI64, sizes};
}

Tensor EvaluateArgReduce(const Evaluation& op) {
  const int64_t axis = op.Get(kAxisAttr);
  const bool largest = op.Get(kCombinerAttr) == Combine::kMax;
  const Dims dims = op.result.shape.sizes();
  const Dims strides = RowMajorStrides(op[0].dims());
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const std::vector<Wide> x = Elements<Wide>(op[0]);
    std::vector<int64_t> best(ElementCount(dims), 0);
    ForEachPosition(dims, {strides}, {RowMajorStrides(dims)}, [&](int64_t first, int64_t to) {
      for (int64_t i = 1; i < op[0].dims()[axis]; ++i) {
        const Wide held = x[first + (best[to] * strides[axis])];
        const Wide next = x[first + (i * strides[axis])];
        if (std::isnan(held)) break;
        if (std::isnan(next) || (largest ? next > held : next < held)) best[to] = i;
      }
    });
    return Tensor::Of(dims, best);
  });
}

const OpDef& kArgReduce = RegisterOp({.name = "arg_reduce",
                                      .attributes = {kCombinerAttr, kAxisAttr},
                                      .traits = {Kind::kReduction},
                                      .infer = InferArgReduce,
                                      .evaluate = EvaluateArgReduce});

TensorType InferCumulative(const Inference& op) {
  ExpectCombiner(op);
  return {op[0].dtype, SizesOfRank(op[0], 3)};
}

Tensor EvaluateCumulative(const Evaluation& op) {
  const Dims& dims = op[0].dims();
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const auto combine = scalar::Combiner<Wide>(op.Get(kCombinerAttr));
    std::vector<Wide> totals = Elements<Wide>(op[0]);
    for (int64_t i = 0; i < op[0].size(); ++i) {
      if (i / dims[2] % dims[1] > 0) totals[i] = combine(totals[i - dims[2]], totals[i]);
    }
    return FromElements(op.result.dtype, dims, totals);
  });
}

Value CumulativeGradient(const Backward& op) {
  const Combine combiner = op.Get(kCombinerAttr);
  Value sums = Reversed(op.gradient);
  if (combiner == Combine::kAdd) return Reversed(Cumulative(sums, combiner));
  if (combiner != Combine::kMul)
    Fail("no-gradient", "a running %s has no gradient", NameOf(combiner));
  // From the end, s[i] = g[i] + x[i + 1] * s[i + 1], solved by doubling the reach of each term.
  Value factors = Delayed(Reversed(op[0]), 1, 0);
  for (int64_t reach = 1; reach < op[0].shape()[1].size(); reach *= 2) {
    sums = sums + (factors * Delayed(sums, reach, 0));
    factors = factors * Delayed(factors, reach, 0);
  }
  return Reversed(sums) * Delayed(op.result, 1, 1);
}

const OpDef& kCumulative = RegisterOp({
    .name = "cumulative",
    .attributes = {kCombinerAttr},
    .traits = {.kind = Kind::kSequential, .picks_elements = true},
    .infer = InferCumulative,
    .evaluate = EvaluateCumulative,
    .gradient = CumulativeGradient,
});

Tensor EvaluateArgSort(const Evaluation& op) {
  const bool descending = op.Get(kDescendingAttr);
  const int64_t width = op[0].dims()[1];
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const auto less = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    const std::vector<Wide> x = Elements<Wide>(op[0]);
    std::vector<int64_t> order(x.size());
    for (int64_t first = 0; first < op[0].size(); first += width) {
      const auto row = std::span(order).subspan(first, width);
      std::iota(row.begin(), row.end(), int64_t{0});
      std::sort(row.begin(), row.end(), [&](int64_t i, int64_t j) {
        if (less(x[first + i], x[first + j])) return !descending;
        return less(x[first + j], x[first + i]) ? descending : i < j;
      });
    }
    return Tensor::Of(op[0].dims(), order);
  });
}

const OpDef& kArgSort = RegisterOp({
    .name = "arg_sort",
    .attributes = {kDescendingAttr},
    .traits = {.kind = Kind::kSequential, .rereads_operands = true},
    .infer = [](const Inference& op) { return TensorType{kI64, SizesOfRank(op[0], 2)}; },
    .evaluate = EvaluateArgSort,
});

}  // namespace

Value Reduce(Value x, Combine combiner, Dims axes) {
  std::ranges::sort(axes);
  return Apply(kReduce, {x}, {{kCombinerAttr, combiner}, {kAxesAttr, std::move(axes)}});
}

Value AllTrue(Value x) {
  return x.rank() == 0 ? x : Reshape(Reduce(x, Combine::kMin, AxisRange(0, x.rank())), {});
}

Value ArgReduce(Value x, Combine combiner, int64_t axis) {
  return Apply(kArgReduce, {x}, {{kCombinerAttr, combiner}, {kAxisAttr, axis}});
}

Value Cumulative(Value x, Combine combiner) {
  return Apply(kCumulative, {x}, {{kCombinerAttr, combiner}});
}

Value ArgSort(Value x, bool descending) {
  return Apply(kArgSort, {x}, {{kDescendingAttr, descending}});
}

}  // namespace sluice::primitive
