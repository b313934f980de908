#include "api/model_summary.h"

#include <map>
#include <unordered_set>

#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

int64_t ElementsOf(const TensorType& type) {
  return type.shape.is_static() ? ElementCount(type.shape.sizes()) : 0;
}

// Vectors of wider integers are shapes and indices.
bool IsWeight(const Node& node) {
  if (node.op != &ConstantOp() || node.defect) return false;
  const DType dtype = node.types[0].dtype;
  return (IsFloat(dtype) || dtype == kI8 || dtype == kU8) && ElementsOf(node.types[0]) > 1;
}

std::string WithCommas(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t i = std::ssize(text) - 3; i > 0; i -= 3) text.insert(i, ",");
  return text;
}

struct Row {
  std::string name;
  std::string type;
  int64_t parameters = 0;
};

// A layer's result is an identity that has the name of the scope of its other nodes.
std::map<std::string_view, const Node*> LayersAmong(const std::vector<const Node*>& nodes) {
  std::map<std::string_view, const Node*> layers;
  for (const Node* node : nodes) {
    const std::string_view scope = std::string_view(node->name).substr(0, node->name.rfind('/'));
    const Node* result = scope != node->name ? node->store->Find(scope) : nullptr;
    if (result != nullptr && result->op == &IdentityOp()) layers.emplace(result->name, result);
  }
  return layers;
}

// By the id of the node that each stands for.
std::map<int64_t, Row> RowsOf(const Graph& graph) {
  const std::vector<const Node*> nodes = NodeStore::Of(graph).nodes();
  const std::map<std::string_view, const Node*> layers = LayersAmong(nodes);
  const auto outermost_around = [&](const Node& node) {
    const std::string_view name = node.name;
    for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
      if (const auto layer = layers.find(name.substr(0, end)); layer != layers.end())
        return layer->second;
    }
    return &node;
  };
  std::map<int64_t, Row> rows;
  const auto row_of = [&](const Node& node) -> Row& {
    return rows.try_emplace(node.id, Row{Printable(node.name), Printable(ToString(node.types[0]))})
        .first->second;
  };
  for (const auto& [name, layer] : layers) {
    // Training steps are built as layers too.
    if (layer->types[0].dtype != kBool) row_of(*outermost_around(*layer));
  }
  for (const Variable& variable : graph.TrainableVariables())
    row_of(*outermost_around(*variable.node())).parameters += ElementsOf(variable.type());
  return rows;
}

}  // namespace

ParameterCounts CountParameters(const Graph& graph) {
  ParameterCounts counts;
  std::unordered_set<const Node*> first_values;
  for (const Variable& variable : graph.Variables()) {
    if (IsHiddenVariable(*variable.node())) continue;
    (variable.trainable() ? counts.trainable : counts.other_variables) +=
        ElementsOf(variable.type());
    for (const Value input : variable.node()->inputs) first_values.insert(input.node());
  }
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    if (IsWeight(*node) && !first_values.contains(node))
      counts.constants += ElementsOf(node->types[0]);
  }
  return counts;
}

std::string ModelSummary(const Graph& graph) {
  std::vector<std::array<std::string, 3>> lines = {{"layer", "result", "parameters"}};
  for (const auto& [id, row] : RowsOf(graph))
    lines.push_back({row.name, row.type, WithCommas(row.parameters)});
  const ParameterCounts counts = CountParameters(graph);
  lines.push_back({"all trainable", "", WithCommas(counts.trainable)});
  if (counts.other_variables > 0)
    lines.push_back({"other variables", "", WithCommas(counts.other_variables)});
  if (counts.constants > 0) lines.push_back({"constants", "", WithCommas(counts.constants)});
  std::array<int, 3> widths = {};
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i)
      widths[i] = std::max(widths[i], static_cast<int>(line[i].size()));
  }
  std::string text;
  for (const auto& [name, type, count] : lines)
    absl::StrAppendFormat(&text, "%-*s  %-*s  %*s\n", widths[0], name, widths[1], type, widths[2],
                          count);
  return text;
}

}  // namespace sluice
