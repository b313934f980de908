// Decides which nodes get boxes in the main picture. In a training graph, most do not.

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "api/view/outline.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/state_ops.h"

namespace sluice::view {
namespace {

constexpr std::array<std::string_view, 10> kCheckpointOps = {"IsVariableInitialized",
                                                             "MergeV2Checkpoints",
                                                             "Restore",
                                                             "RestoreSlice",
                                                             "RestoreV2",
                                                             "Save",
                                                             "SaveSlices",
                                                             "SaveV2",
                                                             "ShardedFilename",
                                                             "VarIsInitializedOp"};

// Calls `visit(source, user, is_control)` for what `node` and its regions take. A loop's inputs go
// to its regions' arguments, and the regions' results to the node.
template <typename Visit>
void ForEachSource(const Node& node, const Visit& visit) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    bool is_passed_on = false;
    for (const Region* region : node.regions) {
      if (node.op->role != Role::kLoop || i >= region->arguments.size()) continue;
      visit(node.inputs[i].node(), region->arguments[i].node(), false);
      is_passed_on = true;
    }
    if (!is_passed_on) visit(node.inputs[i].node(), &node, false);
  }
  for (const Node* input : node.control_inputs) visit(input, &node, true);
  for (const Region* region : node.regions) {
    for (const Value result : region->results) visit(result.node(), &node, false);
    visit(region->condition.node(), &node, false);
    for (const Node* inner : region->nodes) {
      if (inner->has_effect) visit(inner, &node, true);
    }
  }
}

// Each pair once, in order of their users.
std::vector<Edge> AllEdges(const Outline& outline) {
  std::vector<Edge> edges;
  std::map<std::pair<int, int>, size_t> positions;
  const auto add = [&](const Edge& edge) {
    const auto [known, is_new] = positions.try_emplace(std::pair(edge.from, edge.to), edges.size());
    if (is_new) return edges.push_back(edge);
    edges[known->second].is_on_path |= edge.is_on_path;
  };
  for (const Entry& entry : outline.entries) {
    ForEachSource(*entry.node, [&](const Node* source, const Node* user, bool is_control) {
      // A node that is in error may refer to nothing, or to another graph.
      const auto is_here = [&](const Node* node) {
        return node != nullptr && node->store == entry.node->store;
      };
      if (source != user && is_here(source) && is_here(user))
        add({static_cast<int>(source->id), static_cast<int>(user->id), is_control});
    });
  }
  for (const std::vector<int>& path : outline.paths) {
    for (size_t i = 1; i < path.size(); ++i) add({path[i - 1], path[i], false, true});
  }
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::pair(edge.to, edge.from); });
  return edges;
}

bool IsVariable(const Node& node) { return node.op->role == Role::kVariable; }

bool IsMarked(const Entry& entry) { return entry.is_wanted || entry.is_fed || entry.is_on_path; }

void Attach(const std::vector<Edge>& edges, std::vector<Entry>& entries) {
  std::vector<bool> is_used(entries.size());
  std::vector<bool> is_result(entries.size());  // Without its box, a branch might look empty.
  for (const Edge& edge : edges) {
    is_used[edge.from] = true;
    const Region* region = entries[edge.from].node->region;
    if (region != nullptr && region->owner == entries[edge.to].node) is_result[edge.from] = true;
  }
  for (Entry& entry : entries) {
    const Node& node = *entry.node;
    if (IsMarked(entry) || is_result[node.id] || node.defect) continue;
    const auto is_attached = [&](const Node* other) {
      return other != nullptr && other->store == node.store && entries[other->id].is_attached;
    };
    const bool passes_on = node.op->role == Role::kRead || node.op == &IdentityOp() ||
                           entry.op == "Identity" || entry.op == "ReadVariableOp";
    const bool is_source =
        IsVariable(node) || node.op == &ConstantOp() || node.op == &NumberOp() ||
        entry.op == "FakeParam" ||
        (passes_on && node.inputs.size() == 1 && is_attached(node.inputs[0].node()) &&
         std::ranges::all_of(node.control_inputs, is_attached));
    (is_used[node.id] ? entry.is_attached : entry.is_set_aside) = is_source;
  }
}

std::vector<bool> InitializersAndSavers(const Graph& graph, const std::vector<Entry>& entries) {
  std::vector<bool> is_seed(entries.size());
  for (const Entry& entry : entries) {
    if (std::ranges::count(kCheckpointOps, entry.op) > 0) is_seed[entry.node->id] = true;
    if (!IsVariable(*entry.node)) continue;
    for (const std::string& name :
         {entry.node->attributes.Get(kInitializerAttr), entry.node->name + "/Assign"}) {
      const Node* node = NodeStore::Of(graph).Find(name);
      if (node != nullptr && node->id < std::ssize(entries)) is_seed[node->id] = true;
    }
  }
  return is_seed;
}

// What follows from an initialiser or a saver but from no feed, and then what serves only those.
void SetAside(const Graph& graph, const std::vector<Edge>& edges, std::vector<Entry>& entries) {
  std::vector<bool> follows_seed = InitializersAndSavers(graph, entries);
  std::vector<bool> follows_feed(entries.size());
  for (const Entry& entry : entries)
    follows_feed[entry.node->id] = entry.node->op == &PlaceholderOp() || IsMarked(entry);
  for (const Edge& edge : edges) {
    if (IsVariable(*entries[edge.to].node)) continue;
    if (follows_feed[edge.from]) follows_feed[edge.to] = true;
    if (follows_seed[edge.from]) follows_seed[edge.to] = true;
  }

  std::vector<std::vector<int>> users(entries.size());
  for (const Edge& edge : edges) users[edge.from].push_back(edge.to);
  const auto is_set_up = [&](int user) {
    return entries[user].is_set_aside || IsVariable(*entries[user].node);
  };
  for (Entry& entry : entries | std::views::reverse) {
    const int64_t id = entry.node->id;
    if (follows_feed[id] || (entry.is_needed && !entry.is_set_aside)) continue;
    entry.is_set_aside |=
        follows_seed[id] || (!users[id].empty() && std::ranges::all_of(users[id], is_set_up));
  }
  // A region goes where its owner does.
  for (Entry& entry : entries | std::views::reverse) {
    const Node* owner = entry.node->region != nullptr ? entry.node->region->owner : nullptr;
    if (owner != nullptr && owner->id < std::ssize(entries))
      entry.is_set_aside = entries[owner->id].is_set_aside;
  }
}

void FindHosts(const std::vector<Edge>& edges, std::vector<Entry>& entries) {
  for (const Edge& edge : edges | std::views::reverse) {
    int& host = entries[edge.from].host;
    const int user = entries[edge.to].is_attached ? entries[edge.to].host : edge.to;
    if (!entries[edge.from].is_attached || user == kNone) continue;
    if (host == kNone || !entries[user].is_set_aside || entries[host].is_set_aside) host = user;
  }
}

}  // namespace

void Declutter(const Graph& graph, Outline& outline) {
  std::vector<Entry>& entries = outline.entries;
  outline.edges = AllEdges(outline);
  Attach(outline.edges, entries);
  SetAside(graph, outline.edges, entries);
  FindHosts(outline.edges, entries);
  std::erase_if(outline.edges, [&](const Edge& edge) {
    const Entry& from = entries[edge.from];
    const Entry& to = entries[edge.to];
    return from.is_attached || to.is_attached || from.is_set_aside != to.is_set_aside;
  });
}

}  // namespace sluice::view
