#include "frontend/dependencies.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"

namespace sluice {
namespace {

// A node that is in error, or poisoned, may have lost inputs, and its regions have not been
// checked.
bool IsSound(const Node& node) {
  const auto is_poisoned = [](Value input) { return input.dtype() == DType::kUnknown; };
  return !node.defect && (node.regions.empty() || std::ranges::none_of(node.inputs, is_poisoned));
}

Role RoleOf(const Node& node) { return IsSound(node) ? node.op->role : Role::kCompute; }

std::vector<Value> SourcesOfLoopOutput(const Node& loop, size_t index) {
  std::vector<Value> sources;
  if (index < CarriedCount(loop)) sources.push_back(loop.inputs[index]);
  const std::vector<Value>& results = loop.regions[0]->results;
  if (index < results.size()) sources.push_back(results[index]);
  return sources;
}

std::vector<Value> SourcesOfArgument(const Node& argument) {
  const Node* owner = argument.region->owner;
  if (owner == nullptr || RoleOf(*owner) != Role::kLoop) return {};
  const size_t index = argument.attributes.Get(kIndexAttr);
  return index < CarriedCount(*owner) ? SourcesOfLoopOutput(*owner, index)
                                      : std::vector{owner->inputs[index]};
}

// False for a node that has none.
bool AreAllOutputs(const Node& node, const std::function<bool(Value)>& holds) {
  for (int i = 0; i < std::ssize(node.types); ++i) {
    if (!holds({&node, i})) return false;
  }
  return !node.types.empty();
}

}  // namespace

std::vector<Value> SourcesOf(Value value) {
  const Node& node = *value.node();
  std::vector<Value> sources;
  switch (RoleOf(node)) {
    case Role::kArgument:
      return SourcesOfArgument(node);
    case Role::kLoop:
      return SourcesOfLoopOutput(node, value.index());
    case Role::kBranch:
      for (const Region* region : node.regions) sources.push_back(region->results[value.index()]);
      return sources;
    case Role::kReroute:
      return {node.inputs[0]};
    case Role::kVariable:  // The initialiser matters only as the reason why it is poisoned.
      return value.dtype() == DType::kUnknown ? node.inputs : sources;
    default:
      sources = node.inputs;
      if (!IsSound(node)) return sources;
      for (const Region* region : node.regions)
        sources.insert(sources.end(), region->results.begin(), region->results.end());
      return sources;
  }
}

Dependencies::Dependencies(const std::vector<Value>& values, const std::vector<const Node*>& nodes,
                           Rules rules)
    : rules_(std::move(rules)) {
  for (const Value value : values) Need(value, nullptr);
  Add(nodes);
}

void Dependencies::Add(const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) Need(*node, nullptr);
  // Breadth first, so that each chain of users is a shortest one.
  for (size_t done = 0; done < queue_.size();) {
    const Visit visit = queue_[done++];
    if (visit.output) {
      Follow(Value(visit.node, *visit.output));
    } else {
      Follow(*visit.node);
    }
  }
  queue_ = {};
  std::ranges::sort(nodes_, {}, &Node::id);
  by_region_.clear();
  for (const Node* node : nodes_)
    by_region_[IsOutermost(*node) ? nullptr : node->region].push_back(node);
}

const std::vector<const Node*>& Dependencies::NodesIn(const Region* region) const {
  static const auto* const none = new std::vector<const Node*>;
  const auto entry = by_region_.find(region);
  return entry != by_region_.end() ? entry->second : *none;
}

void Dependencies::Need(Value value, const Node* user) {
  if ((rules_.is_given && rules_.is_given(value)) || !values_.insert(KeyOf(value)).second) return;
  Need(*value.node(), user);
  queue_.push_back({value.node(), value.index()});
}

void Dependencies::Need(const Node& node, const Node* user) {
  if (node.types.size() == 1 && rules_.is_given && rules_.is_given({&node, 0})) return;
  if (IsRuledOut(node.region) || !needed_by_.try_emplace(&node, user).second) return;
  nodes_.push_back(&node);
  queue_.push_back({&node});
}

void Dependencies::Follow(Value value) {
  const Node& node = *value.node();
  const Role role = RoleOf(node);
  if (role == Role::kBranch) {
    for (const Region* region : node.regions) {
      if (!IsRuledOut(region)) Need(region->results[value.index()], &node);
    }
  } else if (role == Role::kLoop || (role == Role::kArgument && !SourcesOf(value).empty())) {
    const Node& loop = role == Role::kLoop ? node : *node.region->owner;
    for (const Value source : SourcesOf(value)) Need(source, &loop);
    // The body's argument says that the value is carried, even if the output is given.
    const int64_t index = role == Role::kLoop ? value.index() : node.attributes.Get(kIndexAttr);
    if (std::cmp_less(index, CarriedCount(loop))) Need(loop.regions[0]->arguments[index], &loop);
  }
}

void Dependencies::Follow(const Node& node) {
  const Role role = RoleOf(node);
  if (role == Role::kBranch) {
    Need(node.inputs[0], &node);
  } else if (role == Role::kLoop) {
    // The input after the carried values says how long it runs.
    if (node.inputs.size() > CarriedCount(node)) Need(node.inputs[CarriedCount(node)], &node);
  } else if (role != Role::kArgument) {
    for (const Value source : SourcesOf({&node, 0})) Need(source, &node);
  }
  for (const Node* input : node.control_inputs) {
    if (!rules_.is_given || !AreAllOutputs(*input, rules_.is_given)) Need(*input, &node);
  }
  if (!IsOutermost(node)) Need(*node.region->owner, &node);

  if (role != Role::kBranch && role != Role::kLoop && role != Role::kHost) return;
  for (const Region* region : node.regions) {
    if (region->condition.node() != nullptr) Need(region->condition, &node);
    for (const Node* inner : region->nodes) {
      if (inner->has_effect) Need(*inner, &node);
    }
  }
}

bool Dependencies::IsOutermost(const Node& node) const {
  return node.region == nullptr || node.region->owner == nullptr || node.region == rules_.entered;
}

bool Dependencies::IsRuledOut(const Region* region) const {
  for (; region != nullptr && rules_.chosen_branch; region = region->parent) {
    if (region->owner == nullptr || RoleOf(*region->owner) != Role::kBranch) continue;
    const std::optional<size_t> chosen = rules_.chosen_branch(*region->owner);
    if (chosen && region->owner->regions[*chosen] != region) return true;
  }
  return false;
}

}  // namespace sluice
