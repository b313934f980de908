#include "api/interop/graph_queries.h"

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/node_store.h"
#include "frontend/operand_origins.h"

namespace sluice::interop {

std::vector<Diagnostic> ErrorsBehind(Value value) {
  if (value.node() == nullptr) {
    return {{.code = "empty-value",
             .message = "none of the operands is a value, so there is no graph to add the op to",
             .help = "make one of them a constant of the graph"}};
  }
  if (!value.node()->defect && value.dtype() != DType::kUnknown) return {};
  std::vector<Diagnostic> errors;
  const Dependencies needed({value}, {});
  for (const Node* node : needed.nodes()) {
    if (node->defect) errors.push_back(BlameWithOperands(*node, *node->defect));
  }
  return errors;
}

std::vector<Value> Placeholders(const Graph& graph, Fallback fallback) {
  const OpDef& op = fallback == Fallback::kNone ? PlaceholderOp() : PlaceholderWithDefaultOp();
  std::vector<Value> placeholders;
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    if (node->op == &op) placeholders.emplace_back(node, 0);
  }
  return placeholders;
}

}  // namespace sluice::interop
