// Reductions, running totals, rankings and matrix products.

#include <algorithm>

#include "importers/common/arithmetic.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/complex/complex.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/sorting.h"

namespace sluice::tensorflow {
namespace {

using Expander = std::function<Values(const Expansion&)>;

Expander Reduction(Value (*reduce)(Value, const Axes&, KeepDims, Location)) {
  return [=](const Expansion& op) {
    // TensorFlow 1 lets an axis be named twice.
    Dims axes = KnownIntegers(op, 1, "the axes");
    for (int64_t& axis : axes) axis = NormalizeAxis(axis, op[0].rank());
    std::ranges::sort(axes);
    axes.erase(std::ranges::unique(axes).begin(), axes.end());
    return reduce(op[0], axes, op.attributes.GetOr("keep_dims", false) ? kKeepDims : kDropDims, {});
  };
}

Value EuclideanNorm(Value x, const Axes& axes, KeepDims keep, Location) {
  const Value wide = IsInteger(x.dtype()) ? Cast(x, kF64) : AtLeastF32(x);
  return Cast(Sqrt(Sum(Square(wide), axes, keep)), x.dtype());
}

Value ExpandL2Loss(const Expansion& op) {
  return Cast(Sum(Square(AtLeastF32(op[0]))) / 2, op[0].dtype());
}

Expander Position(Value (*find)(Value, int64_t, Location)) {
  return [=](const Expansion& op) {
    return Cast(find(op[0], KnownInteger(op, 1, "the axis"), {}), IndexType(op, "output_type"));
  };
}

Expander Running(Value (*total)(Value, int64_t, CumulativeOptions, Location)) {
  return [=](const Expansion& op) {
    return total(op[0], KnownInteger(op, 1, "the axis"),
                 {.exclusive = op.attributes.GetOr("exclusive", false),
                  .reverse = op.attributes.GetOr("reverse", false)},
                 {});
  };
}

// The older ops have `k` as an attribute, and the newer as their last input.
int64_t CountAsked(const Expansion& op) {
  return op.attributes.Has("k") ? op.Get<int64_t>("k")
                                : KnownInteger(op, op.inputs.size() - 1, "k");
}

Values ExpandTopK(const Expansion& op) {
  const Sorted top = TopK(op[0], CountAsked(op));
  return std::vector{top.values, Cast(top.indices, IndexType(op, "index_type"))};
}

// Ties count in the target's favour. A target out of range, or a row that is not finite, is false.
Value ExpandInTopK(const Expansion& op) {
  const Value scores = OfRank(op[0], 2, "the predictions");
  const Value targets = OfSizes(op[1], {SizeAt(scores, 0)}, "the targets");
  const Value is_target = OneHot(targets, scores.shape()[1].size(), kBool);
  const Value own = Sum(Where(is_target, scores, 0), 1, kKeepDims);
  return (Sum(Cast(scores > own, kI64), 1) < CountAsked(op)) & Any(is_target, 1) &
         All(IsFinite(scores), 1);
}

Value SwappedIf(const Expansion& op, const char* attribute, Value x) {
  return op.attributes.GetOr(attribute, false) ? SwapAxes(x) : x;
}

Value ExpandMatMul(const Expansion& op) {
  return MatMul(SwappedIf(op, "transpose_a", OfRank(op[0], 2, "the left operand")),
                SwappedIf(op, "transpose_b", OfRank(op[1], 2, "the right operand")));
}

Value BatchMatMul(const Expansion& op, DType dtype) {
  const auto operand = [&](size_t input, const char* adjoint) {
    const Value x = Cast(op[input], dtype);
    return op.attributes.GetOr(adjoint, false) ? SwapAxes(Conjugate(x)) : x;
  };
  return MatMul(operand(0, "adj_x"), operand(1, "adj_y"));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Sum", "T, Tidx -> T", Reduction(Sum)},
    {"Prod", "T, Tidx -> T", Reduction(Prod)},
    {"Max", "T, Tidx -> T", Reduction(Max)},
    {"Min", "T, Tidx -> T", Reduction(Min)},
    {"Mean", "T, Tidx -> T", Reduction(Mean)},
    {"EuclideanNorm", "T, Tidx -> T", Reduction(EuclideanNorm)},
    {"All", "bool, Tidx -> bool", Reduction(All)},
    {"Any", "bool, Tidx -> bool", Reduction(Any)},
    {"L2Loss", "T -> T", ExpandL2Loss},
    {"Cumsum", "T, Tidx -> T", Running(CumSum)},
    {"Cumprod", "T, Tidx -> T", Running(CumProd)},

    {"ArgMax", "T, Tidx -> output_type=i64", Position(ArgMax)},
    {"ArgMin", "T, Tidx -> output_type=i64", Position(ArgMin)},
    {"TopK", "T -> values:T, indices:index_type=i32", ExpandTopK},
    {"TopKV2", "T, Tk -> values:T, indices:index_type=i32", ExpandTopK},
    {"InTopK", "f32, T -> bool", ExpandInTopK},
    {"InTopKV2", "f32, T, T -> bool", ExpandInTopK},

    {"MatMul", "T, T -> T", ExpandMatMul},
    {"SparseMatMul", "f32, f32 -> f32", ExpandMatMul},
    {"BatchMatMul BatchMatMulV2", "T, T -> T",
     [](const Expansion& op) { return BatchMatMul(op, op[0].dtype()); }},
    {"BatchMatMulV3", "Ta, Tb -> Tout",
     [](const Expansion& op) { return BatchMatMul(op, op.Get<DType>("Tout")); }},
    {"Einsum", "N*T -> T",
     [](const Expansion& op) {
       return Einsum(op.Get<std::string>("equation"), {op.inputs.begin(), op.inputs.end()});
     }},
});

}  // namespace
}  // namespace sluice::tensorflow
