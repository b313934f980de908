// The primitives that combine or order the elements along an axis.

#include <algorithm>
#include <numeric>

#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

TensorType InferReduce(const Inference& op) {
  const auto& axes = op.Get<Dims>("axes");
  Expect(std::ranges::is_sorted(axes) && NormalizeAxes(axes, op[0].shape.rank()) == axes,
         "rising axes");
  Dims sizes = op[0].shape.sizes();
  for (const int64_t axis : axes) sizes[axis] = 1;
  return {op[0].dtype, sizes};
}

Tensor EvaluateReduce(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  const auto& combiner = op.Get<std::string>("combiner");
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

const OpDef& kReduce =
    RegisterOp({.name = "reduce", .infer = InferReduce, .evaluate = EvaluateReduce});

TensorType InferArgReduce(const Inference& op) {
  Dims sizes = op[0].shape.sizes();
  Expect(std::exchange(sizes[AxisOf(op)], 1) > 0, "an axis that is not empty");
  return {kI64, sizes};
}

Tensor EvaluateArgReduce(const Evaluation& op) {
  const int64_t axis = op.Get<int64_t>("axis");
  const bool largest = op.Get<std::string>("combiner") == "max";
  const Dims dims = op.result.shape.sizes();
  const Dims strides = RowMajorStrides(op[0].dims());
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const std::vector<Wide> x = Elements<Wide>(op[0]);
    std::vector<int64_t> best(ElementCount(dims), 0);
    ForEachPosition(dims, {strides}, {RowMajorStrides(dims)}, [&](int64_t first, int64_t to) {
      for (int64_t i = 1; i < op[0].dims()[axis]; ++i) {
        const Wide held = x[first + (best[to] * strides[axis])];
        const Wide next = x[first + (i * strides[axis])];
        if (scalar::IsNan(held)) break;
        if (scalar::IsNan(next) || (largest ? next > held : next < held)) best[to] = i;
      }
    });
    return Tensor::Of(dims, best);
  });
}

const OpDef& kArgReduce =
    RegisterOp({.name = "arg_reduce", .infer = InferArgReduce, .evaluate = EvaluateArgReduce});

Tensor EvaluateCumulative(const Evaluation& op) {
  const Dims& dims = op[0].dims();
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const auto combine = scalar::Combiner<Wide>(op.Get<std::string>("combiner"));
    std::vector<Wide> totals = Elements<Wide>(op[0]);
    for (int64_t i = 0; i < op[0].size(); ++i) {
      if (i / dims[2] % dims[1] > 0) totals[i] = combine(totals[i - dims[2]], totals[i]);
    }
    return FromElements(op.result.dtype, dims, totals);
  });
}

const OpDef& kCumulative = RegisterOp({
    .name = "cumulative",
    .infer = [](const Inference& op) { return TensorType{op[0].dtype, SizesOfRank(op[0], 3)}; },
    .evaluate = EvaluateCumulative,
});

Tensor EvaluateArgSort(const Evaluation& op) {
  const bool descending = op.Get<bool>("descending");
  const int64_t width = op[0].dims()[1];
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const auto less = [](Wide a, Wide b) {
      return a < b || (scalar::IsNan(b) && !scalar::IsNan(a));
    };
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
    .infer = [](const Inference& op) { return TensorType{kI64, SizesOfRank(op[0], 2)}; },
    .evaluate = EvaluateArgSort,
});

}  // namespace

Value Reduce(Value x, const std::string& combiner, Dims axes) {
  std::ranges::sort(axes);
  return Apply(kReduce, {x}, {{"combiner", combiner}, {"axes", std::move(axes)}});
}

Value ArgReduce(Value x, const std::string& combiner, int64_t axis) {
  return Apply(kArgReduce, {x}, {{"combiner", combiner}, {"axis", axis}});
}

Value Cumulative(Value x, const std::string& combiner) {
  return Apply(kCumulative, {x}, {{"combiner", combiner}});
}

Value ArgSort(Value x, bool descending) {
  return Apply(kArgSort, {x}, {{"descending", descending}});
}

}  // namespace sluice::primitive
