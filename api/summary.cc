#include "api/summary.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

std::vector<GraphSummary::Port> Keys(const std::vector<Signature::Port>& ports) {
  std::vector<GraphSummary::Port> keys;
  for (const auto& [key, value] : ports) keys.push_back({key, value});
  return keys;
}

void AddPorts(const Graph& graph, const std::vector<const Node*>& nodes, GraphSummary& summary) {
  const Signature signature = graph.signature() != nullptr ? *graph.signature() : Signature();
  std::vector<GraphSummary::Port> keys = Keys(signature.outputs);
  const auto key_of = [](const GraphSummary::Port& port) { return KeyOf(port.value); };
  for (const Value output : graph.outputs()) {
    const auto key = std::ranges::find(keys, KeyOf(output), key_of);
    summary.outputs.push_back(key != keys.end() ? *key : GraphSummary::Port{output.name(), output});
    if (key != keys.end()) keys.erase(key);
  }
  summary.inputs = Keys(signature.inputs);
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
  for (const Signature& signature : graph.signatures())
    summary.signatures.push_back(signature.name);
  if (graph.signature() != nullptr) summary.signature = graph.signature()->name;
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
