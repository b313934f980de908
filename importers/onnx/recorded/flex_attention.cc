// Attention whose scores and probabilities pass through graphs of the model's own.

#include <cmath>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/attention.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "ops/normalization.h"

namespace sluice::onnx {
namespace {

Value ExpandScores(const Expansion& op) {
  const Value queries = Widened(OfRank(op[0], 4, "`Q`"));
  const Value keys = Widened(OfRank(op[1], 4, "`K`"));
  const double scale = op.attributes.GetOr("scale", 1 / std::sqrt(queries.shape()[3].size()));
  return As(GroupedProduct(queries, SwapAxes(keys)) * scale, op.Get<DType>("dtype"));
}

const OpDef& kScores = RegisterComposite(
    "onnx.attention.Scores", {},
    [](const Inference& op) { return TensorType{op.Get<DType>("dtype")}; }, ExpandScores);

// The second input is what a graph made of the first.
const OpDef& kModified = RegisterComposite(
    "onnx.attention.Modified", {}, [](const Inference& op) { return TensorType{op[0].dtype}; },
    [](const Expansion& op) {
      if (op[1].type() == op[0].type()) return op[1];
      Fail(op[1].dtype() == op[0].dtype() ? "shape-mismatch" : "type-mismatch",
           "a modifier of attention must give %s, not %s", ToString(op[0].type()),
           ToString(op[1].type()));
    });

const OpDef& kWeightedValues = RegisterComposite(
    "onnx.attention.WeightedValues", {},
    [](const Inference& op) { return TensorType{op[1].dtype}; },
    [](const Expansion& op) {
      const Value values = Widened(OfRank(op[1], 4, "`V`"));
      const Value weights = As(OfRank(op[0], 4, "the probabilities"), values.dtype());
      return As(GroupedProduct(weights, values), op[1].dtype());
    });

DType SoftmaxType(const Recording& op) {
  const auto number = op.node.attributes.GetOr<int64_t>("softmax_precision", 0);
  if (number != 0) return ElementType(number);
  return op.inputs[0].dtype() == kF64 ? kF64 : kF32;
}

void Check(const Recording& op) {
  op.Require(op.inputs.size() == 3 && op.node.outputs.size() == 1, "three inputs and one output");
  op.RequireInputsFrom(0);
  op.Require(IsFloat(SoftmaxType(op)), "a float type for `softmax_precision`");
  for (const auto& [name, graph] : op.node.graphs) op.RequireGraph(name, 1, 1);
}

std::vector<Value> Record(const Recording& op) {
  const auto modified = [&](const char* graph, Value x) {
    return op.node.graphs.contains(graph) ? Apply(kModified, {x, op.add_graph(graph, {x})[0]}) : x;
  };
  Attributes attributes = op.node.attributes;
  attributes.Set("dtype", SoftmaxType(op));
  const Value scores =
      modified("score_mod", Apply(kScores, {op.inputs[0], op.inputs[1]}, attributes));
  const Value probabilities = modified("prob_mod", Softmax(scores, -1, kNowhere));
  return {Apply(kWeightedValues, {probabilities, op.inputs[2]})};
}

}  // namespace

const RecordedOps& AttentionOps() {
  static const auto* const ops = new RecordedOps{
      {"ai.onnx.preview.FlexAttention",
       {1, {"prob_mod", "scale", "score_mod", "softmax_precision"}, Check, Record}},
  };
  return *ops;
}

}  // namespace sluice::onnx
