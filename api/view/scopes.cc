// Puts the nodes that have boxes into a tree of groups, by their names and their regions.

#include <map>
#include <ranges>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "api/view/outline.h"
#include "frontend/basic_ops.h"
#include "frontend/op_def.h"

namespace sluice::view {
namespace {

// What is deeper in a name stays in its label.
constexpr int kMaxScopeDepth = 16;

using Path = std::vector<std::string>;

Path PathOf(const Node& node) {
  Path path = absl::StrSplit(node.name, absl::MaxSplits('/', kMaxScopeDepth), absl::SkipEmpty());
  return path.empty() ? Path{node.name} : path;
}

std::string RegionLabel(const Node& owner, size_t index) {
  if (owner.op->role == Role::kLoop) return index == 0 ? "body" : "condition";
  if (owner.op->role != Role::kBranch) return "region";
  const bool is_bool = !owner.inputs.empty() && owner.inputs[0].dtype() == kBool;
  if (is_bool) return index == 0 ? "if true" : "if false";
  return absl::StrCat("case ", index);
}

class ScopeTree {
 public:
  explicit ScopeTree(Outline& outline) : outline_(outline) {
    outline_.groups = {{.label = outline.title}};
    const int aside = AddGroup(Group::Kind::kAside, "initialisers and savers", 0);
    std::vector<Entry*> main;
    std::vector<Entry*> set_aside;
    for (Entry& entry : outline_.entries) {
      if (entry.is_attached) continue;
      const Node& node = *entry.node;
      const Node* owner = node.region != nullptr ? node.region->owner : nullptr;
      if (owner != nullptr && owner->id < std::ssize(outline_.entries)) {
        by_region_[node.region].push_back(&entry);
      } else if (entry.is_set_aside) {
        set_aside.push_back(&entry);
      } else if (node.op == &PlaceholderOp() || node.op == &PlaceholderWithDefaultOp()) {
        // Inputs are what a reader looks for first, so no scope hides them.
        entry.group = 0;
        entry.label = node.name;
      } else {
        main.push_back(&entry);
      }
    }
    pending_ = {{0, std::move(main)}, {aside, std::move(set_aside)}};
    while (!pending_.empty()) {
      const auto [group, members] = std::move(pending_.back());
      pending_.pop_back();
      Place(members, group);
    }
    DissolveTrivialGroups();
  }

 private:
  int AddGroup(Group::Kind kind, std::string label, int parent) {
    outline_.groups.push_back({kind, std::move(label), parent});
    return static_cast<int>(outline_.groups.size()) - 1;
  }

  void Place(const std::vector<Entry*>& members, int base) {
    std::map<std::pair<int, std::string>, int> scopes;
    for (Entry* entry : members) {
      const Path path = PathOf(*entry->node);
      entry->group = base;
      entry->label = path.back();
      for (const std::string& part : path | std::views::take(path.size() - 1)) {
        const auto [scope, is_new] = scopes.try_emplace(std::pair(entry->group, part), kNone);
        if (is_new) scope->second = AddGroup(Group::Kind::kScope, part, entry->group);
        entry->group = scope->second;
      }
    }
    for (Entry* entry : members) {
      // TensorFlow names a scope's last node after the scope.
      if (const auto own = scopes.find(std::pair(entry->group, entry->label)); own != scopes.end())
        entry->group = own->second;
      const Node& node = *entry->node;
      if (node.regions.empty()) continue;
      entry->group = AddGroup(Group::Kind::kControl, entry->label, entry->group);
      for (size_t i = 0; i < node.regions.size(); ++i) {
        pending_.emplace_back(AddGroup(Group::Kind::kRegion, RegionLabel(node, i), entry->group),
                              std::move(by_region_[node.regions[i]]));
      }
    }
  }

  // A scope with one child gives it its place and a longer label. So does the only scope in a
  // region, whose nodes all have the names of the scopes around their owner. Empty groups go.
  void DissolveTrivialGroups() {
    const std::vector<Group> groups = std::exchange(outline_.groups, {});
    std::vector<int> children(groups.size());
    for (const Entry& entry : outline_.entries) {
      if (entry.group != kNone) ++children[entry.group];
    }
    for (size_t i = groups.size() - 1; i > 0; --i)
      children[groups[i].parent] += children[i] > 0 ? 1 : 0;

    std::vector<int> home(groups.size());
    std::vector<std::string> prefix(groups.size());
    std::vector<bool> stands_for_region(groups.size());
    const auto joined = [&](int parent, const std::string& label) {
      const std::string& before = prefix[parent];
      if (before.empty()) return label;
      return before == label || before.ends_with("/" + label) ? before : before + "/" + label;
    };
    AddGroup(groups[0].kind, groups[0].label, kNone);
    for (size_t i = 1; i < groups.size(); ++i) {
      const auto& [kind, label, parent, is_hub] = groups[i];
      if (children[i] == 0) continue;
      const bool is_scope = kind == Group::Kind::kScope;
      const bool fills_region = is_scope && stands_for_region[parent] && children[parent] == 1;
      stands_for_region[i] = fills_region || kind == Group::Kind::kRegion;
      home[i] = home[parent];
      if (fills_region) continue;
      if (is_scope && children[i] == 1) {
        prefix[i] = joined(parent, label);
      } else {
        home[i] = AddGroup(kind, joined(parent, label), home[parent]);
      }
    }
    for (Entry& entry : outline_.entries) {
      if (entry.group == kNone) continue;
      entry.label = joined(entry.group, entry.label);
      entry.group = home[entry.group];
    }
  }

  Outline& outline_;
  std::unordered_map<const Region*, std::vector<Entry*>> by_region_;
  std::vector<std::pair<int, std::vector<Entry*>>> pending_;  // Groups, and what goes under them.
};

}  // namespace

void GroupByScope(Outline& outline) { const ScopeTree tree(outline); }

}  // namespace sluice::view
