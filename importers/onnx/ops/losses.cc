#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/indexing.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

// Of `log_probabilities`[batch, classes, rest...].
Value NegativeLogLikelihood(const Invocation& op, Value log_probabilities) {
  RequireMinimumRank(log_probabilities.type(), 2, "the scores");
  RequireDType(op[1].type(), Accepts::kIntegers, "the labels");
  const Value rows = Widened(MoveChannelsLast(log_probabilities));
  Sizes sizes = SizesOf(rows);
  const int64_t classes = sizes.back();
  sizes.pop_back();
  const Value given = As(OfSizes(op[1], sizes, "the labels"), kI64);
  const Value counts =
      op.Has("ignore_index") ? NotEqual(given, op.Int("ignore_index", 0)) : Filled(op, true, sizes);
  const Value labels = Where(counts, given, 0);

  Value weights = Cast(counts, rows.dtype());
  if (op.HasInput(2)) weights *= Gather(Widened(OfSizes(op[2], {classes}, "the weights")), labels);
  const Value picked = Gather(rows, labels, {.axis = -1, .batch_axes = labels.rank()});
  Value loss = Where(counts, -picked * weights, 0);
  const std::string_view reduction = op.Choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = Sum(loss);
  return As(reduction == "mean" ? loss / Sum(weights) : loss, op[0].dtype());
}

Values ExpandSoftmaxCrossEntropyLoss(const Invocation& op) {
  const Value log_probabilities = LogSoftmax(op[0], 1);
  return std::vector{NegativeLogLikelihood(op, log_probabilities), log_probabilities};
}

const bool kRegistered = RegisterOnnxOps({
    {"NegativeLogLikelihoodLoss", 12, "T, _, T? -> T", "ignore_index reduction",
     [](const Invocation& op) { return NegativeLogLikelihood(op, op[0]); }},
    {"SoftmaxCrossEntropyLoss", 12, "T, _, T? -> T, T", "ignore_index reduction",
     ExpandSoftmaxCrossEntropyLoss},
});

}  // namespace
}  // namespace sluice::onnx
