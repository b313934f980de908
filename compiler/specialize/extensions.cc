#include "compiler/specialize/extensions.h"

#include <unordered_map>

#include "ops/complex/complex.h"

namespace sluice {
namespace {

// Shorter rows are cheaper to copy than to read through a stride.
constexpr int64_t kMinRowBytes = 32;

Value WithoutReroutes(Value value) {
  while (value.node()->op->role == Role::kReroute) value = value.node()->inputs[0];
  return value;
}

std::optional<Extension> AsExtension(const Specialization& graph, size_t fetch) {
  const Value value = WithoutReroutes(graph.fetches[fetch]);
  const Node& node = *value.node();
  if (node.op->name != "concat" || node.inputs.size() != 2 || IsInterleaved(graph.fetches[fetch]))
    return std::nullopt;
  const auto feed = std::ranges::find(graph.feeds, KeyOf(WithoutReroutes(node.inputs[0])),
                                      [](Value each) { return KeyOf(each); });
  if (feed == graph.feeds.end()) return std::nullopt;
  const auto axis = static_cast<int>(node.attributes.Get(kAxisAttr));
  const Sizes added = node.inputs[1].shape().symbolic_sizes();
  const Size row = symbolic::Product(std::span(added).subspan(axis + 1));
  if (feed->shape().symbolic_sizes()[axis].is_constant() || Same(symbolic::Product(added), 0) ||
      Estimate(row) * SizeOf(value.dtype()) < kMinRowBytes)
    return std::nullopt;
  return Extension{static_cast<size_t>(feed - graph.feeds.begin()), fetch, axis};
}

std::unordered_map<ValueKey, int> CountUses(const Specialization& graph) {
  std::unordered_map<ValueKey, int> uses;
  const auto use = [&](Value value) {
    if (value.node() != nullptr) ++uses[KeyOf(WithoutReroutes(value))];
  };
  std::ranges::for_each(graph.Results(), use);
  const Dependencies live(graph.Results(), graph.effects, {});
  for (const Node* node : live.nodes()) {
    if (node->op->role != Role::kReroute) std::ranges::for_each(node->inputs, use);
    for (const Region* region : node->regions) std::ranges::for_each(region->results, use);
  }
  return uses;
}

}  // namespace

std::vector<Extension> FindExtensions(const Specialization& graph) {
  std::vector<Extension> extensions;
  for (size_t fetch = 0; graph.sizes && fetch < graph.fetches.size(); ++fetch) {
    if (const std::optional<Extension> extension = AsExtension(graph, fetch))
      extensions.push_back(*extension);
  }
  if (extensions.empty()) return extensions;
  std::unordered_map<ValueKey, int> uses = CountUses(graph);
  // Each use is taken, so a value that is fetched twice is extended once.
  std::erase_if(extensions, [&](const Extension& extension) {
    return std::exchange(uses[KeyOf(graph.feeds[extension.feed])], 0) != 1;
  });
  return extensions;
}

}  // namespace sluice
