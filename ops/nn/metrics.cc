#include "ops/nn/metrics.h"

#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/indexing.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kBinsAttr("bins");
constexpr Attr<bool> kOfActualAttr("of_actual");

// Every metric keeps two totals, stacked in one variable. One op gives a batch's share of them, and
// another the measure.
TensorType TotalsType(const Attributes& attributes) {
  return {kF64, attributes.Has(kBinsAttr) ? Shape{2, attributes.Get(kBinsAttr)} : Shape{2}};
}

const OpDef& RegisterTally(const char* name, void (*check)(const Inference&),
                           Value (*tally)(const Expansion&), AttributeSpecs attributes = {}) {
  return RegisterComposite(
      name, std::move(attributes),
      [=](const Inference& op) {
        check(op);
        return TotalsType(op.attributes);
      },
      tally);
}

Value Total(Value x) { return Sum(Cast(x, kF64)); }

// What has no weight may be anything, NaN included.
const OpDef& kWeightedTally = RegisterTally(
    "WeightedTally",
    [](const Inference& op) { nn::RequireSameShape(op[0], "the values", op[1], "the weights"); },
    [](const Expansion& op) {
      const Value weights = Cast(op[1], kF64);
      return Stack({Sum(Where(Equal(weights, 0), 0, Cast(op[0], kF64) * weights)), Sum(weights)});
    });

const OpDef& kAccuracyTally = RegisterTally(
    "AccuracyTally",
    [](const Inference& op) {
      RequireDType(op[1], Accepts::kIntegers, "the labels");
      nn::RequireSameShape(op[0], "the predicted classes", op[1], "the labels");
    },
    [](const Expansion& op) {
      return Stack({Total(Equal(op[0], Cast(op[1], kI64))), Total(OnesLike(op[0]))});
    });

// Precision and recall are each the share of one set that is also in the other.
const OpDef& kOverlapTally = RegisterTally(
    "OverlapTally",
    [](const Inference& op) {
      RequireDType(op[0], Accepts::kOnlyBool, "the predictions");
      RequireDType(op[1], Accepts::kOnlyBool, "the labels");
      nn::RequireSameShape(op[0], "the predictions", op[1], "the labels");
    },
    [](const Expansion& op) {
      return Stack({Total(op[0] & op[1]), Total(op[op.Get(kOfActualAttr) ? 1 : 0])});
    },
    {kOfActualAttr});

// The negatives in each bin, then the positives.
const OpDef& kHistogramTally = RegisterTally(
    "HistogramTally",
    [](const Inference& op) {
      RequireDType(op[0], Accepts::kFloats, "the probabilities");
      RequireDType(op[1], Accepts::kOnlyBool, "the labels");
      nn::RequireSameShape(op[0], "the probabilities", op[1], "the labels");
    },
    [](const Expansion& op) {
      const int64_t bins = op.Get(kBinsAttr);
      primitive::Assert(All((op[0] >= 0) & (op[0] <= 1)), "invalid-argument",
                        "a probability is not between 0 and 1");
      const Value scaled = Cast(op[0], kF64) * bins;
      const Value cells = Minimum(Cast(scaled, kI64), bins - 1) + (Cast(op[1], kI64) * bins);
      const Value empty = primitive::Filled(scaled, 0, {2 * bins});
      return Reshape(Scatter(empty, cells, OnesLike(scaled), Combine::kAdd), {2, bins});
    },
    {kBinsAttr});

const OpDef& RegisterMeasure(const char* name, Value (*measure)(Value first, Value second)) {
  return RegisterComposite(
      name, {}, [](const Inference&) { return TensorType{kF32, {}}; },
      [=](const Expansion& op) {
        const std::vector<Value> totals = Split(op[0], 0, 2);
        return Cast(Reshape(measure(totals[0], totals[1]), {}), kF32);
      });
}

Value RatioOrZero(Value part, Value whole) { return Where(Equal(whole, 0), 0, part / whole); }

const OpDef& kRatio = RegisterMeasure("MetricRatio", RatioOrZero);

// The chance that a positive is in a higher bin than a negative. Sharing a bin counts as half.
const OpDef& kAreaUnderCurve = RegisterMeasure("MetricArea", [](Value negatives, Value positives) {
  const Value beaten = CumSum(negatives, -1) - (negatives / 2);
  return RatioOrZero(Sum(positives * beaten), Sum(positives) * Sum(negatives));
});

Metric BuildMetric(std::string_view stem, const OpDef& tally, const OpDef& measure, Value a,
                   Value b, const Attributes& attributes, Location location) {
  const auto body = [&](nn::LayerBuilder& layer) -> std::vector<Value> {
    const TensorType type = TotalsType(attributes);
    nn::RequirePositive(type.shape[-1].size(), "the number of bins");
    const Variable totals = layer.State("totals", type.dtype, type.shape.sizes());
    const Value value = Apply(measure, {totals.Read(location)}, {}, location);
    const Value reset = internal::AssignInOrder(totals, 0, location);
    const Value batch = Apply(tally, {a, b}, attributes, location);
    const Value updated = internal::AssignInOrder(
        totals, Add(internal::ReadInOrder(totals, location), batch, location), location);
    return {value, Apply(measure, {updated}, {}, location), reset};
  };
  const std::vector<Value> results = nn::BuildLayer({stem}, {a, b}, 3, location, body);
  return {results[0], results[1], results[2]};
}

}  // namespace

Metric StreamingMean(Value values, Location location) {
  return StreamingMean(values, OnesLike(values, location), location);
}

Metric StreamingMean(Value values, Value weights, Location location) {
  return BuildMetric("streaming_mean", kWeightedTally, kRatio, values, weights, {}, location);
}

Metric StreamingAccuracy(Value logits, Value labels, Location location) {
  return BuildMetric("accuracy", kAccuracyTally, kRatio, ArgMax(logits, -1, location), labels, {},
                     location);
}

Metric StreamingPrecision(Value predicted, Value actual, Location location) {
  return BuildMetric("precision", kOverlapTally, kRatio, predicted, actual,
                     {{kOfActualAttr, false}}, location);
}

Metric StreamingRecall(Value predicted, Value actual, Location location) {
  return BuildMetric("recall", kOverlapTally, kRatio, predicted, actual, {{kOfActualAttr, true}},
                     location);
}

Metric StreamingAuc(Value probabilities, Value actual, int64_t bins, Location location) {
  return BuildMetric("auc", kHistogramTally, kAreaUnderCurve, probabilities, actual,
                     {{kBinsAttr, bins}}, location);
}

}  // namespace sluice
