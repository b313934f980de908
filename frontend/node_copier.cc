#include "frontend/node_copier.h"

#include "frontend/basic_ops.h"

namespace sluice {

Node NodeCopier::Mapped(Node node) {
  node.region = Mapped(node.region);
  node.inputs = Mapped(node.inputs);
  for (const Node*& input : node.control_inputs) input = copies_.at(input->id);
  for (Region*& region : node.regions) {
    const Region& source = *std::exchange(region, Mapped(region));
    region->arguments = Mapped(source.arguments);
    region->results = Mapped(source.results);
    region->condition = Mapped(source.condition);
  }
  return node;
}

Value NodeCopier::Mapped(Value value) const {
  if (value.empty() || value.node()->store != &from_) return {};
  const auto copy = copies_.find(value.node()->id);
  return copy != copies_.end() ? Value(copy->second, value.index()) : Value();
}

std::vector<Value> NodeCopier::Mapped(std::vector<Value> values) const {
  for (Value& value : values) value = Mapped(value);
  return values;
}

Region* NodeCopier::Mapped(const Region* region) {
  if (region == nullptr) return nullptr;
  if (!regions_.contains(region)) {
    const ContextChange outside = InRegion(to_, Mapped(region->parent));
    regions_[region] = &to_.AddRegion();
  }
  return regions_.at(region);
}

Value NodeCopier::Add(const Node& owner, std::string_view role, Node node) {
  node.name = owner.name + "/" + std::string(role);
  while (from_.Find(node.name) != nullptr || to_.Find(node.name) != nullptr) node.name += "_";
  node.site = owner.site;
  return {&to_.Insert(std::move(node)), 0};
}

Value NodeCopier::AddConstant(const Node& owner, std::string_view role, const Tensor& value) {
  return Add(owner, role,
             {.op = &ConstantOp(), .attributes = {{kValueAttr, value}}, .types = {value.type()}});
}

void NodeCopier::Finish(std::vector<Signature> signatures) {
  const Signature* in_use = from_.signature_in_use();
  for (Signature& signature : signatures) {
    for (auto* ports : {&signature.inputs, &signature.outputs}) {
      for (Signature::Port& port : *ports) port.value = Mapped(port.value);
    }
    for (Effect& target : signature.targets) target = Mapped(target.value());
    to_.AddSignature(signature);
    if (in_use != nullptr && in_use->name == signature.name) to_.UseSignature(signature.name);
  }
  to_.set_outputs(Mapped(from_.outputs()));
  to_.set_counters(from_.counters());
}

}  // namespace sluice
