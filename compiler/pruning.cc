#include "compiler/pruning.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace sluice {

NeededNodes::NeededNodes(const Request& request) {
  absl::flat_hash_set<ValueKey> fed;
  for (const Request::Feed& feed : request.feeds) fed.insert(KeyOf(feed.value));

  const auto need_node = [&](const Node* node, const Node* user) {
    const bool replaced = node->types.size() == 1 && fed.contains({node, 0});
    if (!replaced && needed_by_.emplace(node, user).second) nodes_.push_back(node);
  };
  const auto need_value = [&](Value value, const Node* user) {
    if (!fed.contains(KeyOf(value))) need_node(value.node(), user);
  };

  for (const Value fetch : request.fetches) need_value(fetch, nullptr);
  for (const Node* target : request.targets) need_node(target, nullptr);
  // Breadth first, so that each chain is a shortest one.
  for (size_t visited = 0; visited < nodes_.size();) {
    const Node* node = nodes_[visited++];
    for (const Value input : node->inputs) need_value(input, node);
    for (const Node* input : node->control_inputs) need_node(input, node);
  }
  std::ranges::sort(nodes_, {}, &Node::id);
}

std::vector<std::string> NeededNodes::ChainTo(const Node& node) const {
  std::vector<std::string> chain;
  for (const Node* link = &node; link != nullptr; link = needed_by_.at(link)) {
    chain.push_back(link->name);
  }
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace sluice
