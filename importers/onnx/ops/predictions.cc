#include "importers/onnx/ops/predictions.h"

#include <algorithm>
#include <limits>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/common/inverse_erf.h"
#include "importers/onnx/ops/conversions.h"
#include "ops/normalization.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {

Value Samples(const Invocation& op) {
  RequireDType(op[0].type(), Accepts::kNumbers, "the input");
  return Widened(op[0].rank() == 1 ? ExpandDims(op[0], 0) : OfRank(op[0], 2, "the input"));
}

std::vector<double> Numbers(const Invocation& op, const std::string& name) {
  for (const auto& [key, value] : op.attributes.entries()) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && (key == name || key == name + "_as_tensor"))
      return Elements<double>(*tensor);
  }
  return op.Floats(name);
}

Value WeightsFor(const Invocation& op, const std::string& name, int64_t rows, Value x) {
  const std::vector<double> weights = op.Floats(name);
  if (rows < 1 || std::ssize(weights) % rows != 0) {
    Fail("invalid-node", "`%s` has %s, which do not divide into %s", name,
         CountOf(std::ssize(weights), "element"), CountOf(rows, "row"));
  }
  const int64_t features = std::ssize(weights) / rows;
  if (SizeAt(x, 1) != features) {
    Fail("shape-mismatch", "the model has %s, but the input is %s", CountOf(features, "feature"),
         ToString(x.type()));
  }
  return op.Constant(Tensor::Of({rows, features}, weights).Cast(x.dtype()));
}

Value WithOffsets(const Invocation& op, Value scores, const std::string& name) {
  const std::vector<double> offsets = Numbers(op, name);
  if (offsets.empty()) return scores;
  return scores + Tensor::Vector(OfLength(offsets, SizeAt(scores, 1), name)).Cast(scores.dtype());
}

Transform TransformOf(const Invocation& op) {
  const std::initializer_list<std::string_view> names = {"NONE", "SOFTMAX", "LOGISTIC",
                                                         "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, op.Choice("post_transform", names)) -
                                names.begin());
}

Value Transformed(Value scores, Transform transform) {
  if (transform == Transform::kNone) return scores;
  if (transform == Transform::kSoftmax) return Softmax(scores, 1);
  if (transform == Transform::kLogistic) return Sigmoid(scores);
  if (transform == Transform::kProbit) return NormalQuantile(scores);
  // The softmax of the scores that are not zero, to within the runtimes' margin.
  const Value is_zero = Abs(scores) <= 1e-7;
  return Where(is_zero, 0,
               Softmax(Where(is_zero, -std::numeric_limits<double>::infinity(), scores), 1));
}

Values Classified(const Invocation& op, const Dims& labels, Value votes, Value scores) {
  const int64_t classes = std::ssize(labels);
  if (SizeAt(votes, 1) != classes) {
    Fail("invalid-node", "the classifier has %s, but scores %d", CountOf(classes, "label"),
         int64_t{SizeAt(votes, 1)});
  }
  const Size samples = SizeAt(votes, 0);
  const Value winners = primitive::Gather(op.Constant(Tensor::Of({1, 1, classes, 1}, labels)),
                                          Reshape(ArgMax(votes, 1), {1, samples}));
  return std::vector{Reshape(winners, {samples}), As(Transformed(scores, TransformOf(op)), kF32)};
}

}  // namespace sluice::onnx
