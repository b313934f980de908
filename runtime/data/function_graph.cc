#include "runtime/data/function_graph.h"

#include <unordered_map>

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/node_store.h"
#include "ops/data/data_ops.h"

namespace sluice::data {
namespace {

class Outliner {
 public:
  explicit Outliner(FunctionGraph& function)
      : function_(function), store_(NodeStore::Of(function.graph)) {}

  void CopyFunction(const Region& region) {
    for (const Value argument : region.arguments)
      function_.arguments.push_back(values_[KeyOf(argument)] = AddPlaceholder(argument));
    for (const Node* node : region.nodes) {
      if (node->op->role == Role::kArgument) continue;
      const Node& copy = CopyNode(*node, nullptr);
      if (copy.has_effect) function_.effects.push_back(&copy);
    }
    for (const Value result : region.results) function_.results.push_back(CopyOf(result));
  }

 private:
  Value AddPlaceholder(Value like) {
    return {&store_.Insert({.op = &PlaceholderOp(),
                            .name = store_.Find(like.name()) == nullptr ? like.name() : "",
                            .types = {like.type()},
                            .site = like.node()->site}),
            0};
  }

  Value CopyOf(Value value) {
    const Node* node = value.node();
    if (node == nullptr) return {};
    if (const auto entry = values_.find(KeyOf(value)); entry != values_.end()) return entry->second;
    // The rest are from outside. A constant stays one, so that it can be folded.
    const bool is_variable = node->op->role == Role::kVariable;
    if (!is_variable && (!node->inputs.empty() || node->op == &PlaceholderOp() ||
                         node->op->role != Role::kCompute)) {
      function_.captures.push_back({value, AddPlaceholder(value)});
      return values_[KeyOf(value)] = function_.captures.back().copy;
    }
    Node bare = *node;
    bare.inputs.clear();
    bare.control_inputs.clear();
    bare.region = nullptr;
    AddCopy(*node, std::move(bare));
    if (is_variable) function_.variables.push_back({value, values_.at(KeyOf(value))});
    return values_.at(KeyOf(value));
  }

  const Node& CopyNode(const Node& node, Region* into) {
    Node copy = node;
    copy.region = into;
    for (Value& input : copy.inputs) input = CopyOf(input);
    for (Region*& region : copy.regions) region = CopyRegion(*region, into);
    for (const Node*& input : copy.control_inputs) {
      const auto entry = nodes_.find(input);
      input = entry != nodes_.end() ? entry->second : nullptr;
    }
    std::erase(copy.control_inputs, nullptr);
    return AddCopy(node, std::move(copy));
  }

  Region* CopyRegion(const Region& region, Region* parent) {
    const ContextChange inside = InRegion(store_, parent);
    Region& copy = store_.AddRegion();
    for (const Node* node : region.nodes) CopyNode(*node, &copy);
    for (const Value argument : region.arguments) copy.arguments.push_back(CopyOf(argument));
    for (const Value result : region.results) copy.results.push_back(CopyOf(result));
    copy.condition = CopyOf(region.condition);
    return &copy;
  }

  const Node& AddCopy(const Node& node, Node like) {
    const Node& copy = store_.Insert(std::move(like));
    nodes_[&node] = &copy;
    for (int i = 0; i < std::ssize(node.types); ++i) values_[{&node, i}] = {&copy, i};
    return copy;
  }

  FunctionGraph& function_;
  NodeStore& store_;
  std::unordered_map<ValueKey, Value> values_;
  std::unordered_map<const Node*, const Node*> nodes_;
};

}  // namespace

FunctionGraph::FunctionGraph(const Region& function) {
  CheckFunction(function);
  Outliner(*this).CopyFunction(function);
  const Dependencies needed(results, effects);
  const auto is_unused = [&](const Copy& each) { return !needed.Contains(each.copy); };
  std::erase_if(captures, is_unused);
  std::erase_if(variables, is_unused);
}

std::vector<Value> FunctionGraph::CapturedValues() const {
  std::vector<Value> values;
  for (const auto& capture : captures) values.push_back(capture.original);
  return values;
}

std::vector<Tensor> FunctionGraph::Constants() const {
  std::vector<Tensor> tensors;
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    if (node->types.size() != 1 || node->types[0].dtype == DType::kUnknown) continue;
    if (std::optional<Tensor> constant = ConstantOf({node, 0}))
      tensors.push_back(*std::move(constant));
  }
  return tensors;
}

}  // namespace sluice::data
