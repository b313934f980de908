#include "ops/reference.h"

#include "frontend/basic_ops.h"

namespace sluice {

const Tensor& ReferenceEvaluator::Evaluate(const Node& node) {
  // An explicit stack, as chains can be far deeper than the machine's.
  std::vector<const Node*> pending = {&node};
  while (!pending.empty()) {
    const Node* next = pending.back();
    const size_t depth = pending.size();
    for (const Value input : next->inputs) {
      if (!results_.contains(input.node())) pending.push_back(input.node());
    }
    if (pending.size() > depth) continue;
    if (!results_.contains(next)) results_.emplace(next, EvaluateFromInputs(*next));
    pending.pop_back();
  }
  return results_.at(&node);
}

Tensor ReferenceEvaluator::EvaluateFromInputs(const Node& node) const {
  if (node.op == &PlaceholderOp()) return feed_(node);
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value input : node.inputs) inputs.push_back(results_.at(input.node()));
  try {
    return node.op->evaluate(
        {{inputs, node.attributes}, node.types.empty() ? TensorType() : node.types[0]});
  } catch (const Error& error) {
    throw Error(Blame(node, error.diagnostics().front()));
  }
}

}  // namespace sluice
