#include "ops/selection.h"

#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/selection_by_data.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kMaxCountAttr("max_count");
constexpr Attr<double> kMaxOverlapAttr("max_overlap");
constexpr Attr<double> kMinScoreAttr("min_score");

// With its first so many axes joined into one.
Value Joined(Value x, int axes) {
  const Sizes sizes = SizesOf(x);
  Sizes joined = {Product(sizes, 0, axes)};
  joined.insert(joined.end(), sizes.begin() + axes, sizes.end());
  return primitive::Reshape(x, joined);
}

const OpDef& kNonZero = RegisterComposite(
    "NonZero", {},
    [](const Inference& op) { return TensorType{kI64, {Dim(), op[0].shape.rank()}}; },
    [](const Expansion& op) { return SwapAxes(TrueCoordinates(op, Cast(op[0], kBool))); });

TensorType InferBooleanMask(const Inference& op) {
  RequireDType(op[1], Accepts::kOnlyBool, "the mask");
  RequireMinimumRank(op[1], 1, "the mask");
  if (!op[0].shape.has_rank() || !op[1].shape.has_rank()) return {op[0].dtype};
  const std::vector<Dim>& dims = op[0].shape.dims();
  const auto rest = dims.begin() + std::min(op[1].shape.rank(), op[0].shape.rank());
  if (!MayAgree(std::vector(dims.begin(), rest), op[1].shape))
    Fail("shape-mismatch", "the mask %s does not fit the first axes of %s", ToString(op[1]),
         ToString(op[0]));
  std::vector<Dim> result = {Dim()};
  result.insert(result.end(), rest, dims.end());
  return {op[0].dtype, result};
}

const OpDef& kBooleanMask =
    RegisterComposite("BooleanMask", {}, InferBooleanMask, [](const Expansion& op) {
      return GatherSelected(Joined(op[0], op[1].rank()),
                            TruePositions(op, Joined(op[1], op[1].rank())));
    });

const OpDef& kUnique = RegisterComposite(
    "Unique", {},
    [](const Inference& op) {
      RequireMinimumRank(op[0], 1);
      return std::vector<TensorType>{
          {op[0].dtype, WithDim(op[0].shape, 0, Dim())}, {kI64, {op[0].shape[0]}}, {kI64, {Dim()}}};
    },
    [](const Expansion& op) {
      const Sizes sizes = SizesOf(op[0]);
      const Value matrix = primitive::Reshape(op[0], {sizes[0], Product(sizes, 1, sizes.size())});
      const auto [firsts, counts, inverse] = FindDistinctRows(op, matrix, /*sorted=*/true);
      return std::vector{GatherSelected(op[0], firsts), inverse, counts};
    });

TensorType InferSuppression(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the boxes");
  RequireDType(op[1], Accepts::kFloats, "the scores");
  if (!MayAgree(op[0].shape, {op[1].shape[0], 4}) || !MayAgree(op[1].shape, {Dim()}))
    Fail("shape-mismatch", "the boxes must be [n, 4] and the scores [n], not %s and %s",
         ToString(op[0]), ToString(op[1]));
  return {kI64, {Dim()}};
}

Value ExpandSuppression(const Expansion& op) {
  return SuppressOverlapsOfOneClass(op, op[0], op[1],
                                    {.most = op.Constant(op.Get(kMaxCountAttr)),
                                     .max_overlap = op.Constant(op.Get(kMaxOverlapAttr)),
                                     .min_score = op.Constant(op.Get(kMinScoreAttr))});
}

const OpDef& kSuppression =
    RegisterComposite("NonMaxSuppression", {kMaxCountAttr, kMaxOverlapAttr, kMinScoreAttr},
                      InferSuppression, ExpandSuppression);

}  // namespace

Value NonZero(Value x, Location location) { return Apply(kNonZero, {x}, {}, location); }

Value BooleanMask(Value x, Value mask, Location location) {
  return Apply(kBooleanMask, {x, mask}, {}, location);
}

Uniques Unique(Value x, Location location) {
  const std::vector<Value> outputs = ApplyMany(kUnique, {x}, {}, 3, location);
  return {outputs[0], outputs[1], outputs[2]};
}

Value NonMaxSuppression(Value boxes, Value scores, const SuppressionOptions& options,
                        Location location) {
  return Apply(kSuppression, {boxes, scores},
               {{kMaxCountAttr, options.max_count},
                {kMaxOverlapAttr, options.max_overlap},
                {kMinScoreAttr, options.min_score}},
               location);
}

}  // namespace sluice
