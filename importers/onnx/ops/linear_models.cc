#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/predictions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/matmul.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

Value Scores(const Invocation& op, Value x, int64_t models) {
  return WithOffsets(op, MatMul(x, SwapAxes(WeightsFor(op, "coefficients", models, x))),
                     "intercepts");
}

Value ExpandRegressor(const Invocation& op) {
  return As(Transformed(Scores(op, Samples(op), op.Int("targets", 1)), TransformOf(op)), kF32);
}

// Two classes may share one model, which speaks for the second.
Values ExpandClassifier(const Invocation& op) {
  const Dims labels = op.Ints("classlabels_ints");
  const Value x = Samples(op);
  const bool is_shared = labels.size() == 2 && op.Floats("intercepts").size() < 2 &&
                         SizeAt(x, 1) == op.Floats("coefficients").size();
  Value scores = Scores(op, x, is_shared ? 1 : std::ssize(labels));
  if (is_shared) scores = Concat({-scores, scores}, 1);
  return Classified(op, labels, scores, scores);
}

const bool kRegistered = RegisterOnnxOps({
    {"ai.onnx.ml.LinearRegressor", 1, "_ -> f32", "coefficients intercepts post_transform targets",
     ExpandRegressor},
    // `multi_class` says only how the model was trained.
    {"ai.onnx.ml.LinearClassifier", 1, "_ -> i64, f32",
     "classlabels_ints coefficients intercepts multi_class post_transform", ExpandClassifier},
});

}  // namespace
}  // namespace sluice::onnx
