#include "frontend/hidden_variables.h"

#include "frontend/state_ops.h"

namespace sluice {

bool IsHiddenVariable(const Node& node) {
  return node.op->role == Role::kVariable && node.attributes.Has(kHiddenAttribute);
}

Variable AddRandomState(NodeStore& store, Location location) {
  return AddVariable(store, "random_state", {kU64, {}}, [] { return Tensor(uint64_t{0}); }, {},
                     location, {{kHiddenAttribute, std::string()}});
}

bool IsRandomState(const Node& node) {
  return IsHiddenVariable(node) && node.attributes.Get<std::string>(kHiddenAttribute).empty();
}

Node TestOf(const Node& tested) {
  return {.op = tested.op, .attributes = {{kHiddenAttribute, tested.name}}, .types = {{kBool, {}}}};
}

const Node* TestedVariable(const Node& node) {
  return IsHiddenVariable(node)
             ? node.store->Find(node.attributes.Get<std::string>(kHiddenAttribute))
             : nullptr;
}

}  // namespace sluice
