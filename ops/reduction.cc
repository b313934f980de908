#include "ops/reduction.h"

#include <algorithm>

#include "ops/array.h"
#include "ops/autodiff/gradients.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<Dims> kAxesAttr("axes", Presence::kOptional);
constexpr Attr<bool> kKeepDimsAttr("keep_dims");
constexpr Attr<bool> kReverseAttr("reverse");
constexpr Attr<bool> kExclusiveAttr("exclusive");

using enum Accepts;
using primitive::Reduce;

Dims AxesOf(const Attributes& attributes, int rank) {
  if (attributes.Has(kAxesAttr)) return NormalizeAxes(attributes.Get(kAxesAttr), rank);
  return AxisRange(0, rank);
}

Shape ReducedShape(const Shape& shape, const Attributes& attributes) {
  const bool keep = attributes.Get(kKeepDimsAttr);
  if (!shape.has_rank()) return keep || attributes.Has(kAxesAttr) ? shape : Shape();
  const Dims axes = AxesOf(attributes, shape.rank());
  std::vector<Dim> dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      dims.push_back(shape[axis]);
    } else if (keep) {
      dims.emplace_back(1);
    }
  }
  return dims;
}

// `reduce` keeps the axes, as the primitive does.
const OpDef& RegisterReduction(const char* name, Accepts accepted,
                               Value (*reduce)(Value, const Dims&),
                               std::optional<DType> result = std::nullopt) {
  return RegisterComposite(
      name, {kAxesAttr, kKeepDimsAttr},
      [=](const Inference& op) {
        RequireDType(op[0], accepted);
        return TensorType{result.value_or(op[0].dtype), ReducedShape(op[0].shape, op.attributes)};
      },
      [=](const Expansion& op) {
        const Value kept = reduce(op[0], AxesOf(op.attributes, op[0].rank()));
        return primitive::Reshape(kept,
                                  ReducedShape(op[0].shape(), op.attributes).symbolic_sizes());
      });
}

Value ApplyReduction(const OpDef& op, Value x, const Axes& axes, KeepDims keep, Location location) {
  Attributes attributes = {{kKeepDimsAttr, keep == kKeepDims}};
  if (const std::optional<Dims>& list = axes.list()) attributes.Set(kAxesAttr, *list);
  return Apply(op, {x}, std::move(attributes), location);
}

Value SumOver(Value x, const Dims& axes) { return Reduce(x, Combine::kAdd, axes); }
Value ProdOver(Value x, const Dims& axes) { return Reduce(x, Combine::kMul, axes); }
Value MaxOver(Value x, const Dims& axes) { return Reduce(x, Combine::kMax, axes); }
Value MinOver(Value x, const Dims& axes) { return Reduce(x, Combine::kMin, axes); }

Value MeanOver(Value x, const Dims& axes) {
  Size count = 1;
  for (const int64_t axis : axes) count *= SizeAt(x, axis);
  if (IsFloat(x.dtype()))
    return InAtLeastF32(
        x, [&](Value wide) { return SumOver(wide, axes) / primitive::SizeLike(wide, count); });
  const Value sum = SumOver(Cast(x, IsSignedInteger(x.dtype()) ? kI64 : kU64), axes);
  return Cast(sum / primitive::SizeLike(sum, std::max<Size>(count, 1)), x.dtype());
}

Value VarianceOver(Value x, const Dims& axes) {
  return InAtLeastF32(
      x, [&](Value wide) { return MeanOver(Square(wide - MeanOver(wide, axes)), axes); });
}

Value LogSumExpOver(Value x, const Dims& axes) {
  return InAtLeastF32(x, [&](Value wide) {
    const Value largest = StopGradient(MaxOver(wide, axes));
    const Value shift = Where(IsFinite(largest), largest, 0);
    return Log(SumOver(Exp(wide - shift), axes)) + shift;
  });
}

Value PositionOf(Combine combiner, Value x, const Dims& axes) {
  if (axes.size() != 1) Fail("invalid-node", "a position is along one axis, not %d", axes.size());
  const int64_t axis = axes[0];
  if (SizeAt(x, axis) == 0) {
    Fail("shape-mismatch", "axis %d of %s is empty, so it has no %s", axis, ToString(x.type()),
         primitive::NameOf(combiner));
  }
  return primitive::ArgReduce(x, combiner, axis);
}

const OpDef& kSum = RegisterReduction("Sum", kNumbers, SumOver);
const OpDef& kProd = RegisterReduction("Prod", kNumbers, ProdOver);
const OpDef& kMax = RegisterReduction("Max", kNumbers, MaxOver);
const OpDef& kMin = RegisterReduction("Min", kNumbers, MinOver);
const OpDef& kMean = RegisterReduction("Mean", kNumbers, MeanOver);
const OpDef& kVariance = RegisterReduction("Variance", kFloats, VarianceOver);
const OpDef& kLogSumExp = RegisterReduction("LogSumExp", kFloats, LogSumExpOver);
const OpDef& kAll = RegisterReduction("All", kOnlyBool, MinOver);
const OpDef& kAny = RegisterReduction("Any", kOnlyBool, MaxOver);
const OpDef& kArgMax = RegisterReduction(
    "ArgMax", kAnything,
    [](Value x, const Dims& axes) { return PositionOf(Combine::kMax, x, axes); }, kI64);
const OpDef& kArgMin = RegisterReduction(
    "ArgMin", kAnything,
    [](Value x, const Dims& axes) { return PositionOf(Combine::kMin, x, axes); }, kI64);

TensorType InferCumulative(const Inference& op) {
  RequireDType(op[0], kNumbers);
  if (op[0].shape.has_rank()) NormalizeAxis(op.Get(kAxisAttr), op[0].shape.rank());
  return op[0];
}

Value ExpandCumulative(const Expansion& op, Combine combiner) {
  const Sizes sizes = SizesOf(op[0]);
  const size_t axis = NormalizeAxis(op.Get(kAxisAttr), op[0].rank());
  const auto oriented = [&](Value x) { return op.Get(kReverseAttr) ? Reverse(x, 1) : x; };
  Value x = oriented(primitive::Reshape(
      op[0], {Product(sizes, 0, axis), sizes[axis], Product(sizes, axis + 1, sizes.size())}));
  if (op.Get(kExclusiveAttr)) {
    x = Slice(Pad(x, {0, 1, 0}, {0, 0, 0}, scalar::IdentityOf(combiner, x.dtype())), 1,
              {.stop = -1});
  }
  return primitive::Reshape(oriented(primitive::Cumulative(x, combiner)), sizes);
}

const OpDef& kCumSum =
    RegisterComposite("CumSum", {kAxisAttr, kExclusiveAttr, kReverseAttr}, InferCumulative,
                      [](const Expansion& op) { return ExpandCumulative(op, Combine::kAdd); });
const OpDef& kCumProd =
    RegisterComposite("CumProd", {kAxisAttr, kExclusiveAttr, kReverseAttr}, InferCumulative,
                      [](const Expansion& op) { return ExpandCumulative(op, Combine::kMul); });

Attributes CumulativeAttributes(int64_t axis, CumulativeOptions options) {
  return {{kAxisAttr, axis}, {kExclusiveAttr, options.exclusive}, {kReverseAttr, options.reverse}};
}

}  // namespace

Value Sum(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kSum, x, axes, keep, location);
}

Value Prod(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kProd, x, axes, keep, location);
}

Value Max(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kMax, x, axes, keep, location);
}

Value Min(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kMin, x, axes, keep, location);
}

Value Mean(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kMean, x, axes, keep, location);
}

Value Variance(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kVariance, x, axes, keep, location);
}

Value LogSumExp(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kLogSumExp, x, axes, keep, location);
}

Value All(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kAll, x, axes, keep, location);
}

Value Any(Value x, const Axes& axes, KeepDims keep, Location location) {
  return ApplyReduction(kAny, x, axes, keep, location);
}

Value ArgMax(Value x, int64_t axis, Location location) {
  return ApplyReduction(kArgMax, x, axis, kDropDims, location);
}

Value ArgMin(Value x, int64_t axis, Location location) {
  return ApplyReduction(kArgMin, x, axis, kDropDims, location);
}

Value CumSum(Value x, int64_t axis, CumulativeOptions options, Location location) {
  return Apply(kCumSum, {x}, CumulativeAttributes(axis, options), location);
}

Value CumProd(Value x, int64_t axis, CumulativeOptions options, Location location) {
  return Apply(kCumProd, {x}, CumulativeAttributes(axis, options), location);
}

}  // namespace sluice
