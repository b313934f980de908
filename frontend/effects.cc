#include "frontend/effects.h"

#include "frontend/basic_ops.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

const OpDef& kGroup = RegisterOp({.name = "Group",
                                  .infer = [](const Inference&) { return TensorType{kBool, {}}; },
                                  .expand = [](const Expansion& op) { return op.Constant(true); },
                                  .role = Role::kEffect});

std::vector<const Node*> NodesOf(const std::vector<Effect>& effects) {
  std::vector<const Node*> nodes;
  for (const Effect& effect : effects) nodes.push_back(effect.value().node());
  return nodes;
}

Value FirstInAGraph(const std::vector<Effect>& effects) {
  for (const Effect& effect : effects) {
    if (effect.value().node() != nullptr) return effect.value();
  }
  return {};
}

}  // namespace

ControlDependencies::ControlDependencies(const std::vector<Effect>& effects)
    : graph_(Graph::Of(FirstInAGraph(effects))) {
  change_ = std::make_unique<ContextChange>(NodeStore::Of(graph_), [&](BuildContext& context) {
    for (const Node* node : NodesOf(effects)) context.control_inputs.push_back(node);
  });
}

ControlDependencies::~ControlDependencies() = default;

Effect Group(const std::vector<Effect>& effects, Location location) {
  NodeStore* store = StoreOf({FirstInAGraph(effects)});
  if (store == nullptr) return {};
  return store->Apply({.op = &kGroup, .location = location, .control_inputs = NodesOf(effects)})
      .front();
}

Value After(const std::vector<Effect>& effects, Value value, Location location) {
  if (value.node() == nullptr) return value;
  const Call call = {.op = &IdentityOp(),
                     .inputs = {value},
                     .location = location,
                     .control_inputs = NodesOf(effects)};
  return value.node()->store->Apply(call).front();
}

}  // namespace sluice
