#include "frontend/graph.h"

#include "core/error.h"
#include "frontend/basic_ops.h"
#include "frontend/name_lookup.h"
#include "frontend/node_store.h"

namespace sluice {

Graph::Graph() : store_(std::make_shared<NodeStore>()) {}

Value Graph::Placeholder(std::string_view name, DType dtype, Shape shape, Location location) {
  const Call call = {.op = &PlaceholderOp(),
                     .attributes = {{"dtype", dtype}, {"shape", std::move(shape)}},
                     .location = location,
                     .name = std::string(name)};
  return store_->Apply(call).front();
}

Value Graph::Placeholder(std::string_view name, DType dtype, Shape shape, const Operand& fallback,
                         Location location) {
  const Call call = {.op = &PlaceholderWithDefaultOp(),
                     .inputs = {store_->Materialize(fallback, dtype, location)},
                     .attributes = {{"dtype", dtype}, {"shape", std::move(shape)}},
                     .location = location,
                     .name = std::string(name)};
  return store_->Apply(call).front();
}

Value Graph::Constant(Tensor tensor, Location location) {
  return store_->Constant(std::move(tensor), location);
}

absl::StatusOr<Value> Graph::Find(std::string_view name) const {
  return CatchErrors([&]() -> absl::StatusOr<Value> { return FindValue(*store_, name, "find"); });
}

std::vector<Value> Graph::outputs() const { return store_->outputs(); }

void Graph::set_outputs(std::vector<Value> outputs) { store_->set_outputs(std::move(outputs)); }

absl::Status Graph::status() const {
  std::vector<Diagnostic> diagnostics;
  for (const Node* node : store_->nodes()) {
    if (node->defect) diagnostics.push_back(Blame(*node, *node->defect));
  }
  return ToStatus(diagnostics);
}

Scope::Scope(const Graph& graph, std::string_view name) : Scope(&graph.store(), name) {}

Scope::Scope(Value value, std::string_view name)
    : Scope(value.node() != nullptr ? value.node()->store : nullptr, name) {}

Scope::Scope(NodeStore* store, std::string_view name) : store_(store) {
  if (store_ == nullptr) return;
  outer_prefix_ = store_->name_prefix();
  store_->set_name_prefix(outer_prefix_ + std::string(name) + "/");
}

Scope::~Scope() {
  if (store_ != nullptr) store_->set_name_prefix(outer_prefix_);
}

}  // namespace sluice
