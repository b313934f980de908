#include "frontend/hidden_variables.h"

#include <optional>
#include <random>
#include <ranges>

#include "frontend/basic_ops.h"
#include "frontend/state_ops.h"

namespace sluice {
namespace {

// No name in a model file has a tilde.
constexpr const char* kSeedName = "random~seed";

ContextChange OutsideScopes(NodeStore& store) {
  return {store, [](BuildContext& context) { context = {}; }};
}

std::optional<uint64_t> FixedSessionSeed(const NodeStore& store) {
  const std::vector<const Node*> nodes = store.nodes();
  for (const Node* node : nodes | std::views::reverse) {
    if (node->op == &ConstantOp() && !node->defect && node->attributes.Has(kSessionSeedAttr) &&
        node->types[0] == TensorType{kU64, {}})
      return node->attributes.Get(kValueAttr).item<uint64_t>();
  }
  return std::nullopt;
}

}  // namespace

bool IsHiddenVariable(const Node& node) {
  return node.op->role == Role::kVariable && node.attributes.Has(kHiddenAttr);
}

Variable AddRandomState(NodeStore& store, Location location) {
  return AddVariable(store, "random_state", {kU64, {}}, [] { return Tensor(uint64_t{0}); }, {},
                     location, {{kHiddenAttr, std::string()}});
}

bool IsRandomState(const Node& node) {
  return IsHiddenVariable(node) && node.attributes.Get(kHiddenAttr).empty() && !IsSessionSeed(node);
}

Variable SessionSeed(NodeStore& store, Location location) {
  if (const Node* node = store.Find(kSeedName); node != nullptr && IsSessionSeed(*node))
    return Variable(node);
  const ContextChange top = OutsideScopes(store);
  return AddVariable(store, kSeedName, {kU64, {}}, [] { return Tensor(uint64_t{0}); }, {}, location,
                     {{kHiddenAttr, std::string()}, {kSessionSeedAttr, true}});
}

bool IsSessionSeed(const Node& node) {
  return IsHiddenVariable(node) && node.attributes.Has(kSessionSeedAttr) &&
         node.types == std::vector<TensorType>{{kU64, {}}};
}

uint64_t NewSessionSeed(const NodeStore& store) {
  if (const std::optional<uint64_t> fixed = FixedSessionSeed(store)) return *fixed;
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

void FixSessionSeed(NodeStore& store, uint64_t seed) {
  if (std::ranges::none_of(store.nodes(), [](const Node* node) { return IsSessionSeed(*node); }))
    return;
  const ContextChange top = OutsideScopes(store);
  store.Apply({.op = &ConstantOp(),
               .attributes = {{kValueAttr, Tensor(seed)}, {kSessionSeedAttr, true}},
               .name = std::string(kSeedName) + "/fixed"});
}

bool IsFreshSeed(const Node& node) { return IsSessionSeed(node) && !FixedSessionSeed(*node.store); }

Node TestOf(const Node& tested) {
  return {.op = tested.op, .attributes = {{kHiddenAttr, tested.name}}, .types = {{kBool, {}}}};
}

const Node* TestedVariable(const Node& node) {
  return IsHiddenVariable(node) ? node.store->Find(node.attributes.Get(kHiddenAttr)) : nullptr;
}

}  // namespace sluice
