#include "importers/onnx/node_order.h"

#include <set>
#include <unordered_map>

namespace sluice::onnx {
namespace {

// Its inputs, and the tensors that its graphs take from outside themselves.
std::vector<std::string> NamesReadBy(const NodeRecord& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& [attribute, graph] : node.graphs) {
    std::set<std::string> outer(graph->outputs.begin(), graph->outputs.end());
    for (const NodeRecord& inner : graph->nodes) {
      for (std::string& name : NamesReadBy(inner)) outer.insert(std::move(name));
    }
    for (const NodeRecord& inner : graph->nodes) {
      for (const std::string& name : inner.outputs) outer.erase(name);
    }
    for (const ValueRecord& input : graph->inputs) outer.erase(input.name);
    for (const InitializerRecord& initializer : graph->initializers) outer.erase(initializer.name);
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

}  // namespace

std::vector<NodeRecord> InDependencyOrder(std::vector<NodeRecord> nodes) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producers.emplace(output, i);
  }
  producers.erase("");

  enum class Mark : uint8_t { kNew, kOpen, kPlaced };
  struct Visit {
    size_t node;
    std::vector<std::string> inputs;
    size_t next_input = 0;
  };
  std::vector<Mark> marks(nodes.size(), Mark::kNew);
  std::vector<NodeRecord> ordered;
  std::vector<Visit> path;  // Explicit, as chains can be far deeper than the machine's stack.
  const auto open = [&](size_t node) {
    if (marks[node] != Mark::kNew) return;
    marks[node] = Mark::kOpen;
    path.push_back({node, NamesReadBy(nodes[node])});
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    open(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      NodeRecord& node = nodes[visit.node];
      if (visit.next_input == visit.inputs.size()) {
        marks[visit.node] = Mark::kPlaced;
        ordered.push_back(std::move(node));
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.inputs[visit.next_input++]);
      if (producer == producers.end()) continue;
      if (marks[producer->second] == Mark::kOpen) {
        node.defect = {.code = "cycle", .message = "`" + producer->first + "` depends on itself"};
      }
      open(producer->second);
    }
  }
  return ordered;
}

}  // namespace sluice::onnx
