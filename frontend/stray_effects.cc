// Warns of an effect that was built before a branch and is used only inside it. It reads as if the
// branch guarded it, and it does not.

#include <ranges>
#include <unordered_map>

#include <algorithm>
#include "frontend/op_def.h"
#include "frontend/run_checks.h"

namespace sluice {
namespace {

const Region* Innermost(const Region* a, const Region* b) {
  while (!IsWithin(b, a)) a = a->parent;
  return a;
}

// The outermost choice on the way from `outer` down to `inner`, or null.
const Node* BranchBetween(const Region* outer, const Region* inner) {
  const Node* branch = nullptr;
  for (; inner != outer && inner != nullptr; inner = inner->parent) {
    const Node* owner = inner->owner;
    if (owner != nullptr && owner->op->role == Role::kBranch && owner->regions.size() > 1)
      branch = owner;
  }
  return branch;
}

// Those that the library adds, such as a random op's count, are no one's mistake.
bool IsUsersEffect(const Node& node) {
  return node.has_effect || (node.op->role == Role::kWrite && node.attributes.Has(kOpInFileAttr));
}

Diagnostic Describe(const Node& effect, const Node& branch) {
  Diagnostic warning = Blame(
      effect, {.code = "effect-outside-branch",
               .message = "`" + effect.name + "` is built outside the only branch that uses it",
               .related = {SubjectOf(branch, branch.op->name)},
               .help = "build it inside the branch"});
  warning.subjects[0].label = "this does not wait to see which branch is taken";
  return warning;
}

std::vector<Diagnostic> FindStrayEffects(const Dependencies& needed) {
  // The innermost region that holds all of a node's uses, and theirs.
  std::unordered_map<const Node*, const Region*> used_in;
  const auto use = [&](const Node* node, const Region* region) {
    const auto [entry, is_new] = used_in.try_emplace(node, region);
    if (!is_new) entry->second = Innermost(entry->second, region);
  };
  std::vector<Diagnostic> warnings;
  for (const Node* node : needed.nodes() | std::views::reverse) {
    if (needed.UserOf(*node) == nullptr || !used_in.contains(node)) use(node, node->region);
    const Region* region = used_in.at(node);
    if (IsUsersEffect(*node) || !IsWithin(region, node->region)) {
      const Node* branch =
          IsWithin(region, node->region) ? BranchBetween(node->region, region) : nullptr;
      if (branch != nullptr) warnings.push_back(Describe(*node, *branch));
      region = node->region;
    }
    for (const Value input : node->inputs) use(input.node(), region);
    for (const Node* input : node->control_inputs) use(input, region);
    for (const Region* inner : node->regions) {
      for (const Value result : inner->results) use(result.node(), inner);
      use(inner->condition.node(), inner);
    }
  }
  std::ranges::reverse(warnings);
  return warnings;
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindStrayEffects);

}  // namespace
}  // namespace sluice
