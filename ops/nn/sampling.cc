#include "ops/nn/sampling.h"

#include <cmath>

#include "ops/by_sizes.h"
#include "ops/nn/layer_builder.h"
#include "ops/normalization.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/shape_rules.h"
#include "ops/sorting.h"

namespace sluice {
namespace {

constexpr Attr<double> kTemperatureAttr("temperature");
constexpr Attr<int64_t> kTopKAttr("top_k");
constexpr Attr<double> kTopPAttr("top_p");

// Half a step of the grid that f32 is drawn on, so that a draw of zero has a logarithm.
constexpr double kLeastDraw = 0x1p-25;

// The inputs are the logits, and a uniform draw for each.
TensorType InferCategorical(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the logits");
  RequireMinimumRank(op[0], 1, "the logits");
  nn::RequireSameShape(op[0], "the logits", op[1], "their noise");
  nn::RequireNotNegative(op.Get(kTemperatureAttr), "the temperature");
  if (op.Get(kTopKAttr) < 0) Fail("invalid-argument", "`top_k` cannot be negative");
  if (const double share = op.Get(kTopPAttr); std::isnan(share) || share <= 0 || share > 1)
    Fail("invalid-argument", "`top_p` must be above 0 and at most 1, not %g", share);
  return {kI64, WithoutLastAxes(op[0].shape, 1)};
}

// The largest of the logits plus Gumbel noise is a draw from their softmax.
Value ExpandCategorical(const Expansion& op) {
  const double temperature = op.Get(kTemperatureAttr);
  if (temperature == 0) return ArgMax(op[0]);
  const auto draw = [&](Value scores) {
    const Value uniform = SliceBySizes(op[1], -1, 0, SizeAt(scores, -1));
    return ArgMax(scores - Log(-Log(Maximum(uniform, kLeastDraw))));
  };
  const auto scaled = [&](Value logits) { return Cast(logits, op[1].dtype()) / temperature; };
  const int64_t most = op.Get(kTopKAttr);
  const double share = op.Get(kTopPAttr);
  const bool has_top = most > 0 && most < SizeAt(op[0], -1);
  if (!has_top && share == 1) return draw(scaled(op[0]));

  const auto [logits, classes] = has_top ? TopK(op[0], most) : Sort(op[0], Order::kDescending);
  Value scores = scaled(logits);
  if (share < 1)
    scores = Where(CumSum(Softmax(scores), -1, {.exclusive = true}) < share, scores, -INFINITY);
  const Value rank = draw(scores);
  const Size rows = ElementCount(SizesOf(rank));
  const Value table = primitive::Reshape(classes, {rows, 1, SizeAt(classes, -1), 1});
  return primitive::Reshape(primitive::Gather(table, primitive::Reshape(rank, {rows, 1})),
                            SizesOf(rank));
}

const OpDef& kCategorical = RegisterComposite(
    "Categorical", {kTemperatureAttr, kTopKAttr, kTopPAttr}, InferCategorical, ExpandCategorical);

}  // namespace

Value SampleCategorical(Value logits, const SamplingOptions& options, Location location) {
  return nn::BuildLayer({"sample"}, {logits}, location, [&](nn::LayerBuilder&) {
    RequireDType(logits.type(), Accepts::kFloats, "the logits");
    const Value wide = IsHalf(logits.dtype()) ? Cast(logits, kF32, location) : logits;
    return Apply(kCategorical, {logits, RandomUniform(wide, 0, 1, options.random, location)},
                 {{kTemperatureAttr, options.temperature},
                  {kTopKAttr, options.top_k},
                  {kTopPAttr, options.top_p}},
                 location);
  });
}

}  // namespace sluice
