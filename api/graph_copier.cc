#include "api/graph_copier.h"

#include <algorithm>

#include "frontend/basic_ops.h"

namespace sluice {

std::string_view KindOf(const Node& node) {
  return std::string_view(node.op->name).substr(node.op->name.find('.') + 1);
}

bool IsAmong(const Node& node, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, KindOf(node)) > 0;
}

Node GraphCopier::Mapped(const Node& original) {
  Node node = original;
  node.region = Mapped(original.region);
  node.inputs = Mapped(original.inputs);
  for (const Node*& input : node.control_inputs) input = copies_.at(input);
  for (Region*& region : node.regions) {
    const Region& source = *std::exchange(region, Mapped(region));
    region->arguments = Mapped(source.arguments);
    region->results = Mapped(source.results);
    region->condition = Mapped(source.condition);
  }
  return node;
}

void GraphCopier::Replace(const Node& original, Node copy) {
  copies_[&original] = &store().Insert(std::move(copy));
}

Value GraphCopier::Add(const Node& owner, std::string_view role, Node node) {
  node.name = owner.name + "/" + std::string(role);
  while (NodeStore::Of(original_).Find(node.name) != nullptr || store().Find(node.name) != nullptr)
    node.name += "_";
  node.site = owner.site;
  return {&store().Insert(std::move(node)), 0};
}

Value GraphCopier::AddConstant(const Node& owner, std::string_view role, const Tensor& value) {
  return Add(owner, role,
             {.op = &ConstantOp(), .attributes = {{"value", value}}, .types = {value.type()}});
}

Graph GraphCopier::Finish(std::vector<Signature> signatures) {
  const Signature* in_use = original_.signature();
  for (Signature& signature : signatures) {
    for (auto* ports : {&signature.inputs, &signature.outputs}) {
      for (Signature::Port& port : *ports) port.value = Mapped(port.value);
    }
    for (Effect& target : signature.targets) target = Mapped(target.value());
    store().AddSignature(signature);
    if (in_use != nullptr && in_use->name == signature.name) store().UseSignature(signature.name);
  }
  graph_.set_outputs(Mapped(original_.outputs()));
  store().set_counters(NodeStore::Of(original_).counters());
  return graph_;
}

Value GraphCopier::Mapped(Value value) const {
  const auto copy = copies_.find(value.node());
  return copy != copies_.end() ? Value(copy->second, value.index()) : Value();
}

std::vector<Value> GraphCopier::Mapped(std::vector<Value> values) const {
  for (Value& value : values) value = Mapped(value);
  return values;
}

Region* GraphCopier::Mapped(const Region* region) {
  if (region == nullptr) return nullptr;
  if (!regions_.contains(region)) {
    const ContextChange outside = InRegion(store(), Mapped(region->parent));
    regions_[region] = &store().AddRegion();
  }
  return regions_.at(region);
}

}  // namespace sluice
