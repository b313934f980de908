#include "api/summary.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

// The keys of a signature are nodes called "input:KEY" and "output:KEY".
std::vector<GraphSummary::Port> Keys(const std::vector<const Node*>& nodes, std::string_view kind) {
  std::vector<GraphSummary::Port> keys;
  for (const Node* node : nodes) {
    if (node->name.starts_with(kind))
      keys.push_back(
          {node->name.substr(kind.size()), node->defect ? Value(node, 0) : node->inputs[0]});
  }
  return keys;
}

void AddPorts(const Graph& graph, const std::vector<const Node*>& nodes, GraphSummary& summary) {
  std::vector<GraphSummary::Port> keys = Keys(nodes, "output:");
  const auto key_of = [](const GraphSummary::Port& port) { return KeyOf(port.value); };
  for (const Value output : graph.outputs()) {
    const auto key = std::ranges::find(keys, KeyOf(output), key_of);
    summary.outputs.push_back(key != keys.end() ? *key : GraphSummary::Port{output.name(), output});
    if (key != keys.end()) keys.erase(key);
  }
  summary.inputs = Keys(nodes, "input:");
  const auto is_key = [&](Value value) {
    return std::ranges::count(summary.inputs, KeyOf(value), key_of) > 0;
  };
  const Dependencies needed(graph.outputs(), {}, {.is_given = is_key});
  std::vector<GraphSummary::Port> spare;
  for (const Node* node : nodes) {
    const bool is_required = node->op == &PlaceholderOp();
    if ((!is_required && node->op != &PlaceholderWithDefaultOp()) || is_key({node, 0})) continue;
    const bool is_needed = is_required && needed.Contains(*node);
    (is_needed ? summary.inputs : spare).push_back({node->name, {node, 0}, is_needed});
  }
  summary.inputs.insert(summary.inputs.end(), spare.begin(), spare.end());
}

// An importer that adds nodes of its own marks those that stand for one in the file.
void CountOps(const std::vector<const Node*>& nodes, GraphSummary& summary) {
  const bool has_marks = std::ranges::any_of(
      nodes, [](const Node* node) { return node->attributes.Has("op_in_file"); });
  for (const Node* node : nodes) {
    if (has_marks && !node->attributes.Has("op_in_file")) continue;
    const bool is_unsupported = node->defect && node->defect->code == "unsupported-op";
    std::string op = node->op->name.substr(node->op->name.find('.') + 1);
    if (is_unsupported) op = node->attributes.GetOr("op", op);
    op = node->attributes.GetOr("op_in_file", op);
    ++summary.ops[op];
    if (is_unsupported) ++summary.unsupported_ops[op];
  }
}

}  // namespace

GraphSummary Summarize(const Graph& graph) {
  GraphSummary summary;
  const std::vector<const Node*> nodes = graph.store().nodes();
  AddPorts(graph, nodes, summary);
  CountOps(nodes, summary);
  if (const Node* listing = graph.store().Find("signatures:")) {
    summary.signatures = listing->attributes.GetOr("names", summary.signatures);
    summary.signature = listing->attributes.GetOr("chosen", summary.signature);
  }
  for (const Variable& variable : graph.Variables()) {
    const Node& node = *variable.node();
    // The counters of a model's random ops and the answers to its tests are not its own.
    if (node.attributes.Has("tests") || node.name.find('~') != std::string::npos) continue;
    summary.variables.push_back(
        {variable, !node.inputs.empty(), node.attributes.GetOr<std::string>("initializer", "")});
  }
  return summary;
}

}  // namespace sluice
