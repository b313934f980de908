#include "frontend/graph.h"

#include "core/diagnostics/error.h"
#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "frontend/name_lookup.h"
#include "frontend/node_store.h"
#include "frontend/operand_origins.h"
#include "frontend/state_ops.h"

namespace sluice {

Graph::Graph() : store_(std::make_shared<NodeStore>()) {}

Graph Graph::Of(Value value) {
  return value.node() != nullptr ? Graph(value.node()->store->shared_from_this()) : Graph();
}

Value Graph::Placeholder(std::string_view name, DType dtype, Shape shape, Location location) {
  const ContextChange top = AtTopLevel(*store_);
  const Call call = {.op = &PlaceholderOp(),
                     .attributes = {{kDTypeAttr, dtype}, {kShapeAttr, std::move(shape)}},
                     .location = location,
                     .name = std::string(name)};
  return store_->Apply(call).front();
}

Value Graph::Placeholder(std::string_view name, DType dtype, Shape shape, const Operand& fallback,
                         Location location) {
  const ContextChange top = AtTopLevel(*store_);
  const Call call = {.op = &PlaceholderWithDefaultOp(),
                     .inputs = {store_->Materialize(fallback, dtype, location)},
                     .attributes = {{kDTypeAttr, dtype}, {kShapeAttr, std::move(shape)}},
                     .location = location,
                     .name = std::string(name)};
  return store_->Apply(call).front();
}

Value Graph::Constant(Tensor tensor, Location location) {
  return store_->Constant(std::move(tensor), location);
}

Variable Graph::Variable(std::string_view name, const Operand& initial, VariableOptions options,
                         Location location) {
  const std::optional<Tensor>& tensor = initial.tensor();
  const TensorType type = {CommonDType({initial}),
                           tensor ? tensor->dims() : initial.value().shape()};
  return AddVariable(*store_, name, type, [&] { return initial; }, options, location);
}

Variable Graph::Variable(std::string_view name, DType dtype, const Dims& dims,
                         const Initializer& initializer, VariableOptions options,
                         Location location) {
  return AddVariable(
      *store_, name, {dtype, dims}, [&] { return initializer(*this, dtype, dims); }, options,
      location);
}

std::vector<Variable> Graph::Variables(std::string_view scope) const {
  const std::string prefix =
      std::string(scope) + (scope.empty() || scope.ends_with('/') ? "" : "/");
  std::vector<sluice::Variable> variables;
  for (const Node* node : store_->nodes()) {
    if (node->op->role == Role::kVariable && node->name.starts_with(prefix))
      variables.emplace_back(node);
  }
  return variables;
}

std::vector<Variable> Graph::TrainableVariables(std::string_view scope) const {
  std::vector<sluice::Variable> variables = Variables(scope);
  std::erase_if(variables, std::not_fn(&sluice::Variable::trainable));
  return variables;
}

Value Graph::TrainingPhase(Location location) {
  return sluice::TrainingPhase(*store_, "", location);
}

void Graph::set_seed(uint64_t seed) {
  store_->set_seed(seed);
  FixSessionSeed(*store_, seed);
}

absl::StatusOr<Value> Graph::Find(std::string_view name) const {
  return CatchErrors([&] { return FindValue(*store_, name, "find"); });
}

std::vector<Value> Graph::outputs() const { return store_->outputs(); }

void Graph::set_outputs(std::vector<Value> outputs) { store_->set_outputs(std::move(outputs)); }

absl::Status Graph::AddSignature(Signature signature) {
  return CatchErrors([&] {
    const ContextChange top = AtTopLevel(*store_);
    for (const auto* ports : {&signature.inputs, &signature.outputs}) {
      for (const auto& [key, value] : *ports) {
        store_->CheckUsable(value);
        if (std::ranges::count(*ports, key, &Signature::Port::key) > 1)
          Fail("duplicate-name", "the signature `%s` has the key `%s` twice", signature.name, key);
      }
    }
    for (const Effect& target : signature.targets) store_->CheckUsable(target.value());
    store_->AddSignature(std::move(signature));
  });
}

std::vector<Signature> Graph::signatures() const { return store_->signatures(); }

absl::Status Graph::UseSignature(std::string_view name) {
  return CatchErrors([&] { store_->UseSignature(name); });
}

const Signature* Graph::signature() const { return store_->signature_in_use(); }

absl::Status Graph::status() const {
  std::vector<Diagnostic> diagnostics;
  for (const Node* node : store_->nodes()) {
    if (node->defect) diagnostics.push_back(BlameWithOperands(*node, *node->defect));
  }
  return ToStatus(diagnostics);
}

Scope::Scope(const Graph& graph, std::string_view name, Sharing sharing) : graph_(graph) {
  change_ = std::make_unique<ContextChange>(NodeStore::Of(graph), [&](BuildContext& context) {
    context.name_prefix += std::string(name) + "/";
    if (sharing != kShareVariables) return;
    context.shared_numbers = std::make_shared<std::map<std::string, int64_t>>();
    context.shared_call = nullptr;
  });
}

Scope::Scope(Value value, std::string_view name, Sharing sharing)
    : Scope(Graph::Of(value), name, sharing) {}

Scope Scope::Numbered(const Graph& graph, std::string_view stem) {
  return {graph, NodeStore::Of(graph).NumberedName(stem)};
}

Scope::~Scope() = default;

}  // namespace sluice
