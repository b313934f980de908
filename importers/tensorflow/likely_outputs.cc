#include "importers/tensorflow/likely_outputs.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace sluice::tensorflow {
namespace {

constexpr auto kChoreOpPrefixes = std::to_array<std::string_view>({"Apply",
                                                                   "Assert",
                                                                   "Assign",
                                                                   "Const",
                                                                   "ControlTrigger",
                                                                   "Exit",
                                                                   "InitializeTable",
                                                                   "IsVariable",
                                                                   "IteratorTo",
                                                                   "LookupTableImport",
                                                                   "MakeIterator",
                                                                   "MergeV2",
                                                                   "NextIteration",
                                                                   "NoOp",
                                                                   "Placeholder",
                                                                   "Print",
                                                                   "Queue",
                                                                   "ReadVariable",
                                                                   "ResourceApply",
                                                                   "ResourceScatter",
                                                                   "ResourceSparse",
                                                                   "Restore",
                                                                   "Save",
                                                                   "ScatterAdd",
                                                                   "ScatterSub",
                                                                   "ScatterUpdate",
                                                                   "ScatterNdAdd",
                                                                   "ScatterNdSub",
                                                                   "ScatterNdUpdate",
                                                                   "SparseApply",
                                                                   "StringFormat",
                                                                   "Switch",
                                                                   "VarHandle",
                                                                   "VarIs",
                                                                   "Variable"});

// The scopes in which TensorFlow's Python library puts nodes of its own. It numbers repeats.
constexpr auto kObserverScopes =
    std::to_array<std::string_view>({"gradients", "report_uninitialized_variables", "save"});

// Such a node only looks on, so what it reads may still be a result.
bool IsObserver(const NodeRecord& node) {
  if (node.op.find("Summary") != std::string::npos) return true;
  std::string_view rest = node.name;
  for (size_t slash = rest.find('/'); slash != std::string_view::npos; slash = rest.find('/')) {
    const std::string_view scope = rest.substr(0, slash);
    const std::string_view stem = scope.substr(0, scope.find_last_not_of("_0123456789") + 1);
    if (std::ranges::count(kObserverScopes, stem) > 0) return true;
    rest.remove_prefix(slash + 1);
  }
  return false;
}

bool IsChore(const NodeRecord& node) {
  const auto starts_op = [&](std::string_view prefix) { return node.op.starts_with(prefix); };
  return std::ranges::any_of(kChoreOpPrefixes, starts_op) || IsObserver(node);
}

bool IsWeight(const NodeRecord& node) { return node.op == "Const" || node.op.starts_with("Var"); }

}  // namespace

std::vector<int> LikelyOutputs(const GraphRecord& graph, const Links& links) {
  std::vector<bool> is_used(graph.nodes.size());
  std::vector<bool> is_fixed(graph.nodes.size());  // Computed from weights alone.
  for (const int i : links.order) {
    const auto& [inputs, controls, back_edge] = links.of_node[i];
    const bool counts_as_use = !IsObserver(graph.nodes[i]);
    is_fixed[i] = !inputs.empty() || IsWeight(graph.nodes[i]);
    for (const Link& input : inputs) {
      if (input.node != Link::kBroken && counts_as_use) is_used[input.node] = true;
      if (input.node == Link::kBroken || !is_fixed[input.node]) is_fixed[i] = false;
    }
    for (const Link& control : controls) {
      if (control.node != Link::kBroken && counts_as_use) is_used[control.node] = true;
    }
  }
  std::vector<int> varying;
  std::vector<int> fixed;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    if (is_used[i] || IsChore(graph.nodes[i])) continue;
    // TensorFlow's Python library leaves shapes behind that it turned out not to need.
    (is_fixed[i] || graph.nodes[i].op == "Shape" ? fixed : varying).push_back(i);
  }
  return varying.empty() ? fixed : varying;
}

}  // namespace sluice::tensorflow
