#include "ops/autodiff/region_copier.h"
#include "frontend/provenance.h"

namespace sluice::autodiff {

Value RegionCopier::CopyOf(Value original) const {
  const auto copy = copies_.find(KeyOf(original));
  return copy != copies_.end() ? copy->second : original;
}

void RegionCopier::CopyNodes(const Region& region, bool with_effects,
                             const std::function<void(const Node&)>& copied) {
  for (const Node* node : region.nodes) {
    const Role role = node->op->role;
    if (role == Role::kArgument || (role == Role::kEffect && !with_effects)) continue;
    Provenance provenance = ProvenanceOf(node->provenance);
    for (Provenance::LoopIteration& turn : provenance.iterations) turn.index = CopyOf(turn.index);
    const ContextChange on_behalf = OnBehalfOf(store_, node->origin, std::move(provenance));
    Call copy = {
        .op = node->op, .attributes = node->attributes, .infer = [&] { return node->types; }};
    for (const Value input : node->inputs) copy.inputs.push_back(CopyOf(input));
    // A custom gradient has not run yet.
    for (const Region* inner : node->regions)
      copy.regions.push_back(CopyRegion(*inner, with_effects || role == Role::kReroute));
    const std::vector<Value> outputs = store_.Apply(std::move(copy));
    for (int i = 0; i < std::ssize(outputs); ++i) SetCopy({node, i}, outputs[i]);
    if (copied) copied(*node);
  }
}

Region* RegionCopier::CopyRegion(const Region& region, bool with_effects) {
  Region& copy = store_.AddRegion();
  const ContextChange inside = InRegion(store_, &copy);
  for (const Value argument : region.arguments)
    SetCopy(argument, store_.AddArgument(argument.type()));
  CopyNodes(region, with_effects);
  for (const Value result : region.results) copy.results.push_back(CopyOf(result));
  copy.condition = CopyOf(region.condition);
  return &copy;
}

}  // namespace sluice::autodiff
