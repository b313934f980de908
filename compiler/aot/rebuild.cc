#include "compiler/aot/rebuild.h"

#include "frontend/basic_ops.h"
#include "frontend/node_copier.h"
#include "frontend/provenance.h"
#include "ops/complex/complex.h"

namespace sluice::aot {

Specialization Edited(const Specialization& graph, const std::function<void(Node&)>& edit) {
  std::vector<Node> nodes;
  for (const Node* node : graph.store->nodes()) edit(nodes.emplace_back(*node));
  // The inputs that are left come first, as their ids are their positions.
  const auto is_input = [](const Node& node) { return node.op == &PlaceholderOp(); };
  std::ranges::sort(nodes, {},
                    [&](const Node& node) { return std::pair(!is_input(node), node.id); });

  const auto store = std::make_shared<NodeStore>();
  Specialization copy = {.sizes = graph.sizes, .store = store, .stage_end = graph.stage_end};
  NodeCopier copier(*graph.store, *store);
  for (Node& node : nodes) {
    // Its iterations are values of the old graph, and were needed only to build that.
    if (node.provenance)
      node.provenance =
          std::make_shared<Provenance>(Provenance{.gradients = node.provenance->gradients});
    copier.Replace(node, copier.Mapped(node));
  }
  // A gradient adds results to regions that were finished before it.
  for (const Node& node : nodes) {
    if (!node.regions.empty()) copier.Mapped(node);
  }
  const auto copy_of = [&](const Node* node) { return copier.Mapped(Value(node, 0)).node(); };
  copy.fetches = copier.Mapped(graph.fetches);
  for (const Value feed : graph.feeds) {
    if (copy_of(feed.node())->op == feed.node()->op) copy.feeds.push_back(copier.Mapped(feed));
  }
  for (const auto& [placeholder, written] : graph.variables) {
    if (is_input(*copy_of(placeholder)))
      copy.variables.push_back({copy_of(placeholder), copier.Mapped(written)});
  }
  for (const Node* effect : graph.effects) copy.effects.push_back(copy_of(effect));
  return copy;
}

Specialization WithConstants(const Specialization& graph,
                             const std::map<const Node*, Tensor>& values) {
  if (values.empty()) return graph;
  const std::vector<const Node*> originals = graph.store->nodes();
  return Edited(graph, [&](Node& node) {
    const auto value = values.find(originals[node.id]);
    if (value == values.end()) return;
    node.op = &ConstantOp();
    node.attributes.Set(kValueAttr, AsPairs(value->second));
  });
}

}  // namespace sluice::aot
