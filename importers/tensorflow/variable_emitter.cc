#include "importers/tensorflow/variable_emitter.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/hidden_variables.h"
#include "frontend/state_ops.h"
#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {
namespace {

// The `shared_name` of a resource that is not shared.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// Takes the variable that an input stands for. The task still waits for that input.
const Node& TakeVariable(Task& task, size_t i) {
  const Wire wire = Input(task, i);
  if (wire.variable == nullptr) FailAsStateless(task, i, "variable");
  if (wire.value.node() != wire.variable) task.controls.push_back(wire.value.node());
  task.inputs[i].value = {wire.variable, 0};
  return *wire.variable;
}

// Whether one of the nodes gives the variable a value, or waits for one that does.
bool AnyInitializes(std::vector<const Node*> nodes, const Node& variable) {
  std::unordered_set<const Node*> seen;
  while (!nodes.empty()) {
    const Node& node = *nodes.back();
    nodes.pop_back();
    if (!seen.insert(&node).second) continue;
    if (node.op->role == Role::kWrite && !node.defect && node.inputs[0].node() == &variable)
      return true;
    std::ranges::copy(node.control_inputs, std::back_inserter(nodes));
  }
  return false;
}

}  // namespace

bool IsVariable(const NodeRecord& node) {
  return node.op == "Variable" || node.op == "VariableV2" || node.op == "VarHandleOp";
}

std::string IdentityOfVariable(const NodeRecord& node) {
  const auto text = [&](std::string_view name) {
    const auto* value = node.Find<std::string>(name);
    return value != nullptr ? *value : "";
  };
  const std::string shared = text("shared_name");
  const std::string container = text("container");
  return (container.empty() ? "" : container + "/") +
         (shared.empty() || shared == kAnonymous ? node.name : shared);
}

Emitted VariableEmitter::EmitVariable(const Task& task) {
  const NodeRecord& record = task.record;
  if (record.defect) throw Error(*record.defect);
  const bool is_ref = record.op != "VarHandleOp";
  const std::string identity = IdentityOfVariable(record);
  const auto value = facts_.values.find(identity);
  TensorType type = {RequiredType(record, "dtype"), record.attributes.Get<Shape>("shape")};
  if (value != facts_.values.end()) type = value->second.type();
  if (type.dtype == kC64) Fail("unsupported-dtype", "a variable cannot hold complex numbers");
  if (type.dtype == kString) Fail("unsupported-dtype", "a variable cannot hold strings");
  if (!type.shape.is_static()) {
    Fail("unsupported-dynamic-shape", "a variable needs a static shape, not %s",
         ToString(type.shape));
  }
  const auto as_output = [&](const Node& node, const Node& variable) -> Emitted {
    // Waiting for a variable's node is no use of its value.
    return {emitter_.token().node(), {{is_ref ? Value(&node, 0) : emitter_.token(), &variable}}};
  };
  if (const auto first = variables_.find(identity); first != variables_.end()) {
    const Node& variable = *first->second;
    if (variable.types[0] != type || variable.attributes.Has(kReferenceAttr) != is_ref)
      Fail("invalid-node", "it shares its name with `%s`, which is of another type", variable.name);
    Node alias = Forwarding({{&variable, 0}});
    if (is_ref) alias.attributes.Set(kReferenceAttr, true);
    return as_output(emitter_.AddOwn(task, std::move(alias)), variable);
  }

  const bool is_listed = !model_.trainable || model_.trainable->contains(record.name) ||
                         model_.trainable->contains(identity);
  Node node = {.op = FindOp("variable"),
               .attributes = {{kTrainableAttr, is_listed && IsFloat(type.dtype)}},
               .types = {type}};
  if (is_ref) node.attributes.Set(kReferenceAttr, true);
  if (const auto entry = facts_.initializers.find(identity); entry != facts_.initializers.end())
    node.attributes.Set(kInitializerAttr, entry->second);
  const ContextChange top = AtTopLevel(emitter_.store());
  if (value != facts_.values.end()) node.inputs = {emitter_.AddConstant(task, value->second)};
  const Task alone = {record, task.name, task.keeps_name, task.site};
  const Node& variable = *(variables_[identity] = &emitter_.AddOwn(alone, std::move(node)));
  return as_output(variable, variable);
}

Emitted VariableEmitter::EmitTest(Task& task) {
  const Node* variable = &TakeVariable(task, 0);
  Value answer = emitter_.token();
  if (variable->inputs.empty() && !AnyInitializes(task.controls, *variable)) {
    const Node*& test = variable_tests_[variable];
    if (test == nullptr) test = &emitter_.AddHelper(task, "state", TestOf(*variable));
    answer = {test, 0};
  }
  return AsEmitted(emitter_.AddOwn(task, Forwarding({answer})));
}

// TensorFlow lets writes race. Here they are chained, in the order of the graph.
Emitted VariableEmitter::EmitAccess(Task& task, const TensorFlowOp& op) {
  std::vector<const Node*> variables;
  for (size_t i = 0; i < (op.access == Access::kRead ? 1 : op.signature.outputs.size()); ++i)
    variables.push_back(&TakeVariable(task, i));
  Node node = Bind(task, op);
  if (op.access == Access::kRead) return AsEmitted(emitter_.AddOwn(task, std::move(node)));

  emitter_.NoteChange();
  if (op.access == Access::kOverwrite) node.attributes.Set(kOverwritesAttr, true);
  if (variables.size() > 1) {
    const auto access = [&](const char* name, std::vector<Value> inputs) {
      return Node{.op = FindTensorFlowOp(name)->definition,
                  .inputs = std::move(inputs),
                  .attributes = {{kChainedAttr, true}},
                  .types = {node.types[0]}};
    };
    for (size_t i = 0; i < variables.size(); ++i) {
      const Node read = access("ReadVariableOp", {node.inputs[i]});
      node.inputs[i] = {&emitter_.AddHelper(task, "read", read), 0};
    }
    node.control_inputs = task.controls;
    const Node& step = emitter_.AddHelper(task, "step", node);
    for (int i = 1; i < std::ssize(variables); ++i) {
      const Node write = access("Assign", {{variables[i], 0}, {&step, i}});
      task.controls.push_back(&emitter_.AddHelper(task, "write", write));
    }
    node = access("Assign", {{variables[0], 0}, {&step, 0}});
  }
  node.attributes.Set(kChainedAttr, true);
  Emitted emitted = AsEmitted(emitter_.AddOwn(task, std::move(node)));
  if (task.inputs[0].is_ref()) emitted.outputs[0].variable = variables[0];
  return emitted;
}

}  // namespace sluice::tensorflow
