#include "api/summary.h"

#include <algorithm>
#include <unordered_set>

#include "api/shape_probe.h"
#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "frontend/hidden_variables.h"
#include "frontend/node_store.h"
#include "frontend/state_ops.h"
#include "ops/autodiff/gradient_ops.h"
#include "ops/data/data_ops.h"

namespace sluice {
namespace {

constexpr size_t kMaxProbedAlone = 8;

std::vector<GraphSummary::Port> Keys(const std::vector<Signature::Port>& ports) {
  std::vector<GraphSummary::Port> keys;
  for (const auto& [key, value] : ports) keys.push_back({key, value});
  return keys;
}

// The nodes that give the iterators, queues and variables among `needed` their contents.
std::vector<const Node*> SuppliersOf(const Dependencies& needed,
                                     const std::vector<const Node*>& nodes) {
  std::vector<const Node*> suppliers;
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kVariable) {
      const Node* initializer = !node->inputs.empty()
                                    ? node->inputs[0].node()
                                    : node->store->Find(node->attributes.Get(kInitializerAttr));
      if (initializer != nullptr) suppliers.push_back(initializer);
    }
    if (data::OpOf(*node) != data::Op::kIterator) continue;
    if (const std::vector<const Node*> found = data::InitializersOf(*node); !found.empty())
      suppliers.push_back(found.front());
  }
  std::ranges::copy_if(nodes, std::back_inserter(suppliers), [&](const Node* node) {
    const std::optional<data::Op> op = data::OpOf(*node);
    return (op == data::Op::kEnqueue || op == data::Op::kEnqueueMany) && node->region == nullptr &&
           !node->inputs.empty() && needed.Contains(*node->inputs[0].node());
  });
  return suppliers;
}

// What the outputs and their suppliers need, but for the feeds that are bound to a dataset.
Dependencies WithSuppliers(const std::vector<Value>& outputs, const std::vector<const Node*>& nodes,
                           const std::function<bool(Value)>& is_given) {
  Dependencies direct(outputs, {}, {.is_given = is_given});
  const std::vector<const Node*> initializers = SuppliersOf(direct, nodes);
  if (initializers.empty()) return direct;
  std::unordered_set<ValueKey> bound;
  for (const Node* node : std::vector(Dependencies({}, initializers).nodes())) {
    for (size_t i = 1; data::OpOf(*node) == data::Op::kWithFeeds && i < node->inputs.size(); ++i)
      bound.insert(KeyOf(node->inputs[i]));
  }
  const auto is_fed = [=](Value value) { return is_given(value) || bound.contains(KeyOf(value)); };
  return {outputs, initializers, {.is_given = is_fed}};
}

bool IsUnsupported(const Node* node) {
  return node->defect && node->defect->code == "unsupported-op";
}

// No walk enters the regions of a node that is in error or has an input in error.
bool HidesWhatItNeeds(const Node* node) {
  return !node->regions.empty() &&
         (node->defect || std::ranges::count(node->inputs, DType::kUnknown, &Value::dtype) > 0);
}

std::vector<Value> LikelyOutputs(const std::vector<const Node*>& nodes) {
  std::unordered_set<const Node*> from_inputs;
  std::unordered_set<const Node*> of_training;
  std::unordered_set<const Node*> used;
  for (const Node* node : nodes) {
    std::vector<const Node*> operands = node->control_inputs;
    for (const Value input : node->inputs) operands.push_back(input.node());
    for (const Region* region : node->regions) {
      for (const Value result : region->results) operands.push_back(result.node());
    }
    const auto follows = [&](const std::unordered_set<const Node*>& set) {
      return std::ranges::any_of(operands,
                                 [&](const Node* operand) { return set.contains(operand); });
    };
    const bool writes = node->op->role == Role::kWrite && !node->defect &&
                        !IsHiddenVariable(*node->inputs[0].node());
    if (writes || !internal::SourcesOfDerivative(*node).empty() || follows(of_training)) {
      of_training.insert(node);
      continue;
    }
    used.insert(operands.begin(), operands.end());
    if (node->op == &PlaceholderOp() || data::OpOf(*node) == data::Op::kNext ||
        follows(from_inputs))
      from_inputs.insert(node);
  }
  std::vector<Value> outputs;
  for (const Node* node : nodes) {
    const bool is_output = node->region == nullptr && from_inputs.contains(node) &&
                           !used.contains(node) && node->op != &PlaceholderOp() &&
                           !node->has_effect && node->op->role != Role::kHost;
    for (int i = 0; is_output && i < std::ssize(node->types); ++i) outputs.emplace_back(node, i);
  }
  return outputs;
}

std::vector<Value> OutputsOf(const Graph& graph, const std::vector<const Node*>& nodes) {
  std::vector<Value> outputs = graph.outputs();
  if (!outputs.empty()) return outputs;
  std::unordered_set<ValueKey> seen;
  for (const Signature& signature : graph.signatures()) {
    for (const auto& [key, value] : signature.outputs) {
      if (seen.insert(KeyOf(value)).second) outputs.push_back(value);
    }
  }
  return outputs.empty() ? LikelyOutputs(nodes) : outputs;
}

void AddPorts(const Graph& graph, const std::vector<const Node*>& nodes, GraphSummary& summary) {
  const Signature signature = graph.signature() != nullptr ? *graph.signature() : Signature();
  std::vector<GraphSummary::Port> keys = Keys(signature.outputs);
  const auto key_of = [](const GraphSummary::Port& port) { return KeyOf(port.value); };
  const std::vector<Value> outputs = OutputsOf(graph, nodes);
  for (const Value output : outputs) {
    const auto key = std::ranges::find(keys, KeyOf(output), key_of);
    summary.outputs.push_back(key != keys.end() ? *key : GraphSummary::Port{output.name(), output});
    if (key != keys.end()) keys.erase(key);
  }
  summary.inputs = Keys(signature.inputs);
  const auto is_key = [&](Value value) {
    return std::ranges::count(summary.inputs, KeyOf(value), key_of) > 0;
  };
  const Dependencies needed = WithSuppliers(outputs, nodes, is_key);
  const bool may_need_any =
      outputs.empty() || std::ranges::any_of(needed.nodes(), HidesWhatItNeeds);
  std::vector<const Node*> unsupported;
  std::ranges::copy_if(nodes, std::back_inserter(unsupported), IsUnsupported);
  const Dependencies of_unsupported({}, unsupported);
  std::unordered_set<const Node*> keyed;  // These are for other signatures.
  for (const Signature& other : graph.signatures()) {
    for (const auto& [key, value] : other.inputs) keyed.insert(value.node());
  }
  std::vector<GraphSummary::Port> spare;
  for (const Node* node : nodes) {
    const bool is_required = node->op == &PlaceholderOp();
    if ((!is_required && node->op != &PlaceholderWithDefaultOp()) || is_key({node, 0})) continue;
    // Such as the path that TensorFlow's saver takes.
    if (node->types[0].dtype == kString && !needed.Contains(*node) &&
        of_unsupported.Contains(*node))
      continue;
    const bool is_needed = is_required && (needed.Contains(*node) || may_need_any);
    if (!is_needed && keyed.contains(node) && graph.signature() != nullptr) continue;
    (is_needed ? summary.inputs : spare).push_back({node->name, {node, 0}, is_needed});
  }
  summary.inputs.insert(summary.inputs.end(), spare.begin(), spare.end());
}

bool WaitsForQueue(Value output) {
  bool takes = false;
  for (const Node* node : std::vector(Dependencies({output}, {}).nodes())) {
    const std::optional<data::Op> op = data::OpOf(*node);
    if (op == data::Op::kEnqueue || op == data::Op::kEnqueueMany) return false;
    takes |=
        op == data::Op::kDequeue || op == data::Op::kDequeueMany || op == data::Op::kDequeueUpTo;
  }
  return takes;
}

// False if they cannot be worked out.
bool InferShapes(std::span<GraphSummary::Port> ports) {
  std::vector<Value> values;
  for (const GraphSummary::Port& port : ports) values.push_back(port.value);
  try {
    const std::vector<Shape> shapes = ProbeShapes(values);
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!ports[i].type.shape.has_rank()) ports[i].type.shape = shapes[i];
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

void AddTypes(GraphSummary& summary) {
  for (GraphSummary::Port& input : summary.inputs) input.type = input.value.type();
  bool lacks_shapes = false;
  for (GraphSummary::Port& output : summary.outputs) {
    output.type = output.value.type();
    lacks_shapes |= !output.type.shape.has_rank();
  }
  const std::span outputs(summary.outputs);
  if (!lacks_shapes || InferShapes(outputs) || outputs.size() == 1) return;
  for (size_t i = 0; i < std::min(outputs.size(), kMaxProbedAlone); ++i)
    InferShapes(outputs.subspan(i, 1));
}

// A SavedModel often holds more variables, such as Keras's spare copy of each.
Dependencies NeededBySignatures(const Graph& graph) {
  std::vector<Value> values = graph.outputs();
  std::vector<const Node*> targets;
  for (const Signature& signature : graph.signatures()) {
    for (const auto& [key, value] : signature.outputs) values.push_back(value);
    for (const Effect& target : signature.targets) targets.push_back(target.value().node());
  }
  return {values, targets};
}

bool Inherits(const Node& node) {
  const auto op = node.attributes.Get(kOpInFileAttr);
  return node.defect->message.starts_with("the TensorFlow op") &&
         node.defect->message.find("`" + op + "`") == std::string::npos;
}

// An importer that adds nodes of its own marks those that stand for one in the file.
void CountOps(const std::vector<const Node*>& nodes, GraphSummary& summary) {
  const bool has_marks = std::ranges::any_of(
      nodes, [](const Node* node) { return node->attributes.Has(kOpInFileAttr); });
  for (const Node* node : nodes) {
    if ((has_marks && !node->attributes.Has(kOpInFileAttr)) ||
        node->attributes.Has(kRepeatedInFileAttr))
      continue;
    std::string op(KindOf(*node));
    if (IsUnsupported(node)) op = node->attributes.GetOr(kUnknownOpAttr.name(), op);
    op = node->attributes.GetOr(kOpInFileAttr.name(), op);
    ++summary.ops[op];
    // A node that takes a handle from an unsupported op has the error of that op.
    if (IsUnsupported(node) && !Inherits(*node)) ++summary.unsupported_ops[op];
  }
}

}  // namespace

GraphSummary Summarize(const Graph& graph) {
  GraphSummary summary;
  const std::vector<const Node*> nodes = NodeStore::Of(graph).nodes();
  AddPorts(graph, nodes, summary);
  AddTypes(summary);
  if (std::ranges::any_of(nodes,
                          [](const Node* node) { return data::OpOf(*node) == data::Op::kQueue; })) {
    for (GraphSummary::Port& output : summary.outputs)
      output.waits_for_queue = WaitsForQueue(output.value);
  }
  CountOps(nodes, summary);
  summary.parameters = CountParameters(graph);
  for (const Signature& signature : graph.signatures())
    summary.signatures.push_back(signature.name);
  if (graph.signature() != nullptr) summary.signature = graph.signature()->name;
  const Dependencies used = NeededBySignatures(graph);
  for (const Variable& variable : graph.Variables()) {
    const Node& node = *variable.node();
    if (!summary.signatures.empty() && !used.Contains(node)) continue;
    if (IsHiddenVariable(node)) continue;
    summary.variables.push_back(
        {variable, !node.inputs.empty(), node.attributes.Get(kInitializerAttr)});
  }
  return summary;
}

}  // namespace sluice
