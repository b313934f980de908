#include "frontend/first_values.h"

#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

class Copier {
 public:
  Copier(const Graph& graph, const std::map<const Node*, Tensor>& values)
      : from_(NodeStore::Of(graph)), values_(values) {}

  Graph Run() && {
    for (const Node* node : from_.nodes()) Add(*node);
    for (Signature& signature : from_.signatures()) {
      for (Signature::Port& port : signature.inputs) port.value = CopyOf(port.value);
      for (Signature::Port& port : signature.outputs) port.value = CopyOf(port.value);
      for (Effect& target : signature.targets) target = CopyOf(target.value());
      to_.AddSignature(std::move(signature));
    }
    if (const Signature* in_use = from_.signature_in_use()) to_.UseSignature(in_use->name);
    to_.set_outputs(CopyOf(from_.outputs()));
    to_.set_counters(from_.counters());
    return copy_;
  }

 private:
  void Add(Node node) {
    const std::optional<Tensor> value = FirstValueOf(node);
    node.inputs = value ? std::vector{AddConstant(node, *value)} : CopyOf(node.inputs);
    for (const Node*& control : node.control_inputs) control = nodes_[control->id];
    node.region = CopyOf(node.region);
    for (Region*& region : node.regions) {
      const Region& original = *std::exchange(region, CopyOf(region));
      region->arguments = CopyOf(original.arguments);
      region->results = CopyOf(original.results);
      region->condition = CopyOf(original.condition);
    }
    nodes_.push_back(&to_.Insert(std::move(node)));
  }

  // A loaded model may have a hidden variable that says whether another has a value.
  std::optional<Tensor> FirstValueOf(const Node& node) const {
    if (node.op->role != Role::kVariable) return std::nullopt;
    const Node* tested = TestedVariable(node);
    const auto value = values_.find(tested != nullptr ? tested : from_.Find(node.name));
    if (value == values_.end()) return std::nullopt;
    return tested != nullptr ? Tensor(true) : value->second;
  }

  Value AddConstant(const Node& variable, const Tensor& value) {
    std::string name = variable.name + "/restored";
    while (from_.Find(name) != nullptr) name += '_';
    return {&to_.Insert({.op = &ConstantOp(),
                         .name = name,
                         .attributes = {{"value", value}},
                         .types = {value.type()},
                         .site = variable.site}),
            0};
  }

  Region* CopyOf(const Region* region) {
    if (region == nullptr) return nullptr;
    if (!regions_.contains(region)) {
      const ContextChange inside = InRegion(to_, CopyOf(region->parent));
      regions_[region] = &to_.AddRegion();
    }
    return regions_[region];
  }

  Value CopyOf(Value value) const {
    return value.node() != nullptr ? Value(nodes_[value.node()->id], value.index()) : value;
  }

  std::vector<Value> CopyOf(std::vector<Value> values) const {
    for (Value& value : values) value = CopyOf(value);
    return values;
  }

  const NodeStore& from_;
  const std::map<const Node*, Tensor>& values_;
  Graph copy_;
  NodeStore& to_ = NodeStore::Of(copy_);
  std::vector<const Node*> nodes_;  // The copies, by the ids of their originals.
  std::map<const Region*, Region*> regions_;
};

}  // namespace

Graph WithFirstValues(const Graph& graph, const std::map<const Node*, Tensor>& values) {
  return Copier(graph, values).Run();
}

}  // namespace sluice
