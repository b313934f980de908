#include "frontend/saved/node_structure.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"

namespace sluice::saved {
namespace {

void Require(bool holds, const char* part) {
  if (!holds) Fail("invalid-node", "its %s do not fit its op", part);
}

bool IsVisible(Value value, const Region& region) {
  return value.node() != nullptr && IsWithin(&region, value.node()->region);
}

void CheckRegion(const Region& region) {
  for (int64_t i = 0; i < std::ssize(region.arguments); ++i) {
    const Node* argument = region.arguments[i].node();
    Require(argument != nullptr && argument->op == &ArgumentOp() && argument->region == &region &&
                argument->attributes.Get(kIndexAttr) == i,
            "arguments");
  }
  const auto is_argument = [](const Node* node) { return node->op == &ArgumentOp(); };
  Require(std::ranges::count_if(region.nodes, is_argument) == std::ssize(region.arguments),
          "arguments");
  for (const Value result : region.results) Require(IsVisible(result, region), "results");
  Require(region.condition.node() == nullptr || IsVisible(region.condition, region), "results");
}

void CheckBranch(const Node& node) {
  Require(!node.inputs.empty(), "inputs");
  Require(!node.regions.empty(), "regions");
  for (const Region* region : node.regions)
    Require(region->arguments.empty() && region->results.size() == node.types.size(), "regions");
}

void CheckLoop(const Node& node) {
  const bool is_while = node.op == &WhileOp();
  const size_t carried = CarriedCount(node);
  Require(is_while ? carried == node.inputs.size() : carried < node.inputs.size(), "inputs");
  Require(is_while ? carried == node.types.size() : carried <= node.types.size(), "outputs");
  Require(node.regions.size() == (is_while ? 2 : 1), "regions");
  for (const Region* region : node.regions)
    Require(region->arguments.size() == node.inputs.size(), "regions");
  Require(node.regions[0]->results.size() == node.types.size(), "regions");
  Require(!is_while || node.regions[1]->condition.node() != nullptr, "regions");
}

// The one op with a region that neither branches nor loops.
void CheckCustomGradient(const Node& node) {
  Require(node.regions.size() == 1 && node.regions[0]->arguments.size() == 1 &&
              node.regions[0]->results.size() + 1 == node.inputs.size() && node.types.size() == 1,
          "regions");
}

void CheckVariable(const Node& node) {
  Require(node.region == nullptr && node.inputs.size() <= 1, "inputs");
  Require(node.types.size() == 1, "outputs");
  const TensorType& type = node.types[0];
  if (type.dtype == DType::kUnknown) {
    Require(!node.inputs.empty() && node.inputs[0].dtype() == DType::kUnknown, "outputs");
  } else {
    ElementCount(type.shape.sizes());
  }
}

void CheckPlain(const Node& node) {
  if (node.op == &PlaceholderOp()) {
    Require(node.region == nullptr && node.inputs.empty(), "inputs");
    Require(node.types.size() == 1, "outputs");
  } else if (node.op == &ConstantOp()) {
    Require(node.types == std::vector{node.attributes.Get(kValueAttr).type()}, "outputs");
  } else if (!node.op->expand && !node.op->evaluate) {
    CheckCustomGradient(node);
    return;
  }
  Require(node.regions.empty(), "regions");
}

}  // namespace

void CheckStructure(const Node& node) {
  for (const Region* region : node.regions) CheckRegion(*region);
  const Role role = node.op->role;
  const bool hands_on = node.attributes.Has(kReferenceAttr) ||
                        node.attributes.Has(kKeepsScalarsAttr) || node.op == &IdentityOp() ||
                        node.op == &PlaceholderWithDefaultOp();
  Require(!hands_on || role == Role::kVariable || !node.inputs.empty(), "inputs");
  switch (role) {
    case Role::kBranch:
      return CheckBranch(node);
    case Role::kLoop:
      return CheckLoop(node);
    case Role::kVariable:
      return CheckVariable(node);
    case Role::kArgument:
      return Require(node.region != nullptr && node.types.size() == 1, "outputs");
    case Role::kReroute:  // Only a specialised graph has these.
      return Require(false, "surroundings");
    case Role::kHost:
      return;
    case Role::kRead:
    case Role::kWrite:
      Require(!node.inputs.empty() && (node.inputs[0].node()->op->role == Role::kVariable ||
                                       node.inputs[0].node()->defect),
              "inputs");
      Require(role == Role::kRead || !node.types.empty(), "outputs");
      return CheckPlain(node);
    case Role::kCompute:
    case Role::kEffect:
      return CheckPlain(node);
  }
}

}  // namespace sluice::saved
