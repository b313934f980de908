#include "importers/tensorflow/op_emitter.h"

#include <algorithm>
#include <bit>

#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/complex_numbers.h"
#include "importers/tensorflow/signature_binding.h"
#include "ops/random.h"

namespace sluice::tensorflow {
namespace {

// Until after this version, a placeholder of unknown shape was written like a scalar one.
constexpr int kLastAmbiguousScalarVersion = 21;
// The `shared_name` of a resource that is not shared.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

const OpDef& kNoiseShape = RegisterOp({
    .name = "tf.NoiseShape",
    .expand =
        [](const Expansion& op) { return Zeros(op, op.Get<DType>("dtype"), KnownSizes(op, 0)); },
});

const OpDef& kCopies = RegisterOp({
    .name = "tf.Copies",
    .expand = [](const Expansion& op) -> Values { return std::vector{op[0], op[0]}; },
});

const ElementType* DeclaredType(const NodeRecord& record, std::string_view name, size_t i = 0) {
  const auto entry = record.types.find(name);
  return entry != record.types.end() && i < entry->second.size() ? &entry->second[i] : nullptr;
}

DType RequiredType(const NodeRecord& record, std::string_view name) {
  const ElementType* type = DeclaredType(record, name);
  if (type == nullptr) Fail("invalid-node", "the attribute `%s` is missing", name);
  return Supported(*type);
}

const Wire& Input(const Task& task, size_t i) {
  if (task.record.defect) throw Error(*task.record.defect);
  if (i >= task.inputs.size())
    Fail("invalid-node", "`%s` has too few inputs here: %d", task.record.op, task.inputs.size());
  return task.inputs[i];
}

[[noreturn]] void FailAsStateless(const Task& task, size_t i, std::string_view kind) {
  // A handle that an unsupported op gives is no second mistake.
  if (const auto& cause = task.inputs[i].value.node()->defect) throw Error(*cause);
  Fail("unsupported-control-flow", "input %d of `%s` is not one %s that is known when loading", i,
       task.record.op, kind);
}

// Takes the variable that an input stands for. The task still waits for that input.
const Node& TakeVariable(Task& task, size_t i) {
  const Wire wire = Input(task, i);
  if (wire.variable == nullptr) FailAsStateless(task, i, "variable");
  if (wire.value.node() != wire.variable) task.controls.push_back(wire.value.node());
  task.inputs[i].value = {wire.variable, 0};
  return *wire.variable;
}

bool IsGradientArray(const NodeRecord& node) {
  return node.op == "TensorArrayGrad" || node.op == "TensorArrayGradV2" ||
         node.op == "TensorArrayGradV3";
}

void DeclareConstant(Node& node) {
  const auto& value = node.attributes.Get<Tensor>("value");
  if (node.types[0].dtype != value.dtype()) {
    Fail("type-mismatch", "a constant is declared as %s, but holds %s",
         ToString(node.types[0].dtype), ToString(value.dtype()));
  }
  node.types[0].shape = node.attributes.GetOr("value.sizes", value.dims());
  if (!node.attributes.Has("value.sizes")) node.op = &ConstantOp();
}

void DeclarePlaceholder(const std::string& op, int producer, Node& node) {
  Shape shape = node.attributes.GetOr("shape", Shape::UnknownRank());
  if (op == "Placeholder" && producer <= kLastAmbiguousScalarVersion && shape.rank() == 0)
    shape = Shape::UnknownRank();
  node.attributes.Set("shape", shape);
  node.types[0].shape = shape;
  node.op = op == "PlaceholderWithDefault" ? &PlaceholderWithDefaultOp() : &PlaceholderOp();
}

}  // namespace

bool IsVariable(const NodeRecord& node) {
  return node.op == "Variable" || node.op == "VariableV2" || node.op == "VarHandleOp";
}

std::string IdentityOfVariable(const NodeRecord& node) {
  const auto text = [&](std::string_view name) {
    const auto entry =
        std::ranges::find(node.attributes.entries(), name, &Attributes::Entry::first);
    const auto* value = entry != node.attributes.entries().end()
                            ? std::get_if<std::string>(&entry->second)
                            : nullptr;
    return value != nullptr ? *value : "";
  };
  const std::string shared = text("shared_name");
  const std::string container = text("container");
  return (container.empty() ? "" : container + "/") +
         (shared.empty() || shared == kAnonymous ? node.name : shared);
}

std::vector<std::string> StateOpNames() {
  return {"DisableCopyOnRead", "IsVariableInitialized", "TensorArrayGrad",    "TensorArrayGradV2",
          "TensorArrayGradV3", "VarHandleOp",           "VarIsInitializedOp", "Variable",
          "VariableV2"};
}

OpEmitter::OpEmitter(Emitter& emitter, const ModelRecord& model, const VariableFacts& facts)
    : emitter_(emitter), model_(model), facts_(facts) {
  const auto note_sources = [&](const GraphRecord& graph) {
    for (const NodeRecord& node : graph.nodes) {
      if (!IsGradientArray(node)) continue;
      for (const auto& [name, value] : node.attributes.entries()) {
        const auto* source = std::get_if<std::string>(&value);
        if (name == "source" && source) gradient_sources_.emplace(*source, arrays_per_handle());
      }
    }
  };
  note_sources(model.graph);
  for (const auto& [name, function] : model.functions) note_sources(function);
}

Emitted OpEmitter::Emit(Task& task) {
  const std::string& name = task.record.op;
  if (IsVariable(task.record)) return EmitVariable(task);
  if (name == "IsVariableInitialized" || name == "VarIsInitializedOp")
    return EmitVariableTest(task);
  if (IsGradientArray(task.record)) return EmitGradientArray(task);
  if (name == "Identity" || name == "RefIdentity" || name == "DisableCopyOnRead")
    return Forward(task, 1);
  if (name == "IdentityN") return Forward(task, task.inputs.size());

  const ElementType* type = DeclaredType(task.record, "T");
  const bool is_of_lists =
      type != nullptr && type->name == "variant" && (name == "AddN" || name == "ZerosLike");
  const TensorFlowOp* op = FindTensorFlowOp(is_of_lists ? "_" + name + "OfLists" : name);
  if (op == nullptr) {
    throw Error(Diagnostic{.code = "unsupported-op",
                           .message = "the TensorFlow op `" + name + "` is not supported",
                           .help = "feeding a node's outputs cuts it out of the run"});
  }
  switch (op->access) {
    case Access::kRead:
    case Access::kUpdate:
    case Access::kOverwrite:
      return EmitVariableAccess(task, *op);
    case Access::kNewArray:
    case Access::kReadArray:
    case Access::kWriteArray:
      return EmitArrayAccess(task, *op);
    case Access::kUniform:
    case Access::kNormal:
    case Access::kTruncatedNormal:
    case Access::kSeeded:
      return EmitRandom(task, *op);
    case Access::kNone:
      break;
  }
  Node node = Bind(task, *op);
  if (name == "Const") DeclareConstant(node);
  if (name.starts_with("Placeholder")) DeclarePlaceholder(name, model_.producer, node);
  if (name == "Squeeze") node.attributes.Set("keeps_scalars", true);
  return AsEmitted(emitter_.AddOwn(task, std::move(node)));
}

Node OpEmitter::Bind(Task& task, const TensorFlowOp& op) {
  Node node = {.op = op.definition};
  std::vector<DType> dtypes;
  for (const Wire& input : task.inputs) {
    const bool is_broken = input.value.node() == nullptr;
    dtypes.push_back(is_broken ? DType::kUnknown : node.inputs.emplace_back(input.value).dtype());
  }
  for (auto& [name, types] : task.record.types) {
    // Lists and optional values may hold each other.
    const bool is_container = task.record.op.starts_with("Optional") || name == "element_dtype";
    const bool is_handle = task.record.op.starts_with("Stack") && types[0].name == "resource";
    if (is_handle || (is_container && types[0].name == "variant")) {
      types[0].dtype = kListType;
      task.record.attributes.Set("holds_variants", true);
    }
    if (types.size() == 1) task.record.attributes.Set(name, types[0].dtype);
  }
  for (const DType dtype : BindTypes(op.signature, dtypes, task.record))
    node.types.push_back({dtype});
  const auto is_complex = [](const auto& port) { return port == kC64; };
  if (std::ranges::any_of(dtypes, is_complex) ||
      std::ranges::any_of(node.types, is_complex, &TensorType::dtype))
    RequireComplexSupport(task.record.op);
  if (task.record.defect) node.defect = std::make_shared<Diagnostic>(*task.record.defect);
  node.attributes = task.record.attributes;
  return node;
}

Emitted OpEmitter::Forward(const Task& task, size_t count) {
  const std::string& op = task.record.op;
  const bool is_switch = op.ends_with("Switch");
  if (task.inputs.size() != count && !task.record.defect) {
    Fail("invalid-node", "`%s` takes %s here, not %d", op,
         CountOf(static_cast<int64_t>(count), "input"), task.inputs.size());
  }
  Node node = Forwarding({});
  std::vector<Wire> outputs;
  for (size_t i = 0; i < count; ++i) {
    Wire wire = Input(task, i);
    DType dtype = node.inputs.emplace_back(wire.value).dtype();
    const ElementType* declared = DeclaredType(task.record, "T", i);
    if (declared && !wire.is_handle() && declared->name != "variant" &&
        declared->name != "resource") {
      if (dtype != DType::kUnknown && dtype != Supported(*declared)) {
        Fail("type-mismatch", "input %d of `%s` must hold %s, not %s", i, op,
             ToString(declared->dtype), ToString(dtype));
      }
      dtype = Supported(*declared);
    }
    node.types.push_back({dtype});
    // An `Identity` shares the memory of a ref, and `Switch` and `Enter` hand on what they get.
    const bool shares_memory = wire.is_ref() || is_switch || op.ends_with("Enter");
    if (count == 1 && shares_memory && wire.value.node()->attributes.Has("reference"))
      node.attributes.Set("reference", true);
    if (wire.is_ref() && !op.starts_with("Ref")) wire.variable = nullptr;
    outputs.push_back(wire);
  }
  if (count == 1) node.attributes.Set("keeps_scalars", true);
  if (is_switch) {
    node.op = &kCopies;
    node.types.resize(2, TensorType(node.types[0]));
    outputs.resize(2, Wire(outputs[0]));
  }
  const Node& added = emitter_.AddOwn(task, std::move(node));
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i].value = {&added, i};
  return {&added, outputs};
}

Emitted OpEmitter::EmitVariable(const Task& task) {
  const NodeRecord& record = task.record;
  if (record.defect) throw Error(*record.defect);
  const bool is_ref = record.op != "VarHandleOp";
  const std::string identity = IdentityOfVariable(record);
  const auto value = facts_.values.find(identity);
  TensorType type = {RequiredType(record, "dtype"), record.attributes.Get<Shape>("shape")};
  if (value != facts_.values.end()) type = value->second.type();
  if (type.dtype == kC64) Fail("unsupported-dtype", "a variable cannot hold complex numbers");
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
    if (variable.types[0] != type || variable.attributes.Has("reference") != is_ref)
      Fail("invalid-node", "it shares its name with `%s`, which is of another type", variable.name);
    Node alias = Forwarding({{&variable, 0}});
    if (is_ref) alias.attributes.Set("reference", true);
    return as_output(emitter_.AddOwn(task, std::move(alias)), variable);
  }

  const bool is_listed = !model_.trainable || model_.trainable->contains(record.name) ||
                         model_.trainable->contains(identity);
  Node node = {.op = FindOp("variable"),
               .attributes = {{"trainable", is_listed && IsFloat(type.dtype)}},
               .types = {type}};
  if (is_ref) node.attributes.Set("reference", true);
  if (const auto entry = facts_.initializers.find(identity); entry != facts_.initializers.end())
    node.attributes.Set("initializer", entry->second);
  const ContextChange top = AtTopLevel(emitter_.store());
  if (value != facts_.values.end()) node.inputs = {emitter_.AddConstant(task, value->second)};
  const Task alone = {record, task.name, task.keeps_name, task.site};
  const Node& variable = *(variables_[identity] = &emitter_.AddOwn(alone, std::move(node)));
  return as_output(variable, variable);
}

Emitted OpEmitter::EmitVariableTest(Task& task) {
  const Node* variable = Input(task, 0).variable;
  if (variable == nullptr) FailAsStateless(task, 0, "variable");
  Value answer = emitter_.token();
  if (variable->inputs.empty()) {
    const Node*& test = variable_tests_[variable];
    if (test == nullptr) test = &emitter_.AddHelper(task, "state", TestOf(*variable));
    answer = {test, 0};
  }
  return AsEmitted(emitter_.AddOwn(task, Forwarding({answer})));
}

// TensorFlow lets writes race. Here they are chained, in the order of the graph.
Emitted OpEmitter::EmitVariableAccess(Task& task, const TensorFlowOp& op) {
  std::vector<const Node*> variables;
  for (size_t i = 0; i < (op.access == Access::kRead ? 1 : op.signature.outputs.size()); ++i)
    variables.push_back(&TakeVariable(task, i));
  Node node = Bind(task, op);
  if (op.access == Access::kRead) return AsEmitted(emitter_.AddOwn(task, std::move(node)));

  emitter_.NoteChange();
  if (op.access == Access::kOverwrite) node.attributes.Set("overwrites", true);
  if (variables.size() > 1) {
    const auto access = [&](const char* name, std::vector<Value> inputs) {
      return Node{.op = FindTensorFlowOp(name)->definition,
                  .inputs = std::move(inputs),
                  .attributes = {{"chained", true}},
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
  node.attributes.Set("chained", true);
  Emitted emitted = AsEmitted(emitter_.AddOwn(task, std::move(node)));
  if (task.inputs[0].is_ref()) emitted.outputs[0].variable = variables[0];
  return emitted;
}

// The gradient of a split joins only as many elements as it made, though the array may have grown.
void OpEmitter::FollowSplits(Task& task, int array) {
  const auto entry = split_lengths_.find(array - (array % arrays_per_handle()));
  if (entry == split_lengths_.end()) return;
  Value& lengths = entry->second;
  if (array == entry->first) {
    if (task.record.op.starts_with("TensorArraySplit")) lengths = Input(task, 2).value;
    return;
  }
  if (!task.record.op.starts_with("TensorArrayConcat") || lengths.node() == nullptr ||
      !IsWithin(emitter_.store().context().region, lengths.node()->region))
    return;
  const Node count = {.op = FindTensorFlowOp("Size")->definition,
                      .inputs = {lengths},
                      .attributes = {{"out_type", kI32}},
                      .types = {{kI32}}};
  const Node pieces = {
      .op = FindTensorFlowOp("TensorListResize")->definition,
      .inputs = {task.inputs[0].value, {&emitter_.AddHelper(task, "count", count), 0}},
      .types = {{kListType}}};
  task.inputs[0].value = {&emitter_.AddHelper(task, "pieces", pieces), 0};
}

Emitted OpEmitter::EmitArrayAccess(Task& task, const TensorFlowOp& op) {
  std::map<int, Value>& arrays = emitter_.arrays();
  const bool is_new = op.access == Access::kNewArray;
  const int array = is_new ? next_array_ : Input(task, 0).array;
  if (!is_new) {
    if (!arrays.contains(array)) FailAsStateless(task, 0, "array or stack");
    task.controls.push_back(std::exchange(task.inputs[0].value, arrays.at(array)).node());
    if (array % arrays_per_handle() != 0) task.record.attributes.Set("accumulates", true);
    FollowSplits(task, array);
  } else if (task.record.attributes.GetOr("dynamic_size", false)) {
    split_lengths_[array] = {};
  }
  // The gradient of a loop that makes an array stacks its handles. All that it will need of the
  // array is how it started, so that is stacked instead.
  if (task.record.op.starts_with("StackPush") && Input(task, 1).array != Wire::kNoArray) {
    const int pushed = stacked_arrays_[array] = task.inputs[1].array;
    const auto unused = arrays.find(pushed + arrays_per_handle() - 1);
    if (unused == arrays.end()) FailAsStateless(task, 1, "array");
    task.inputs[1].value = unused->second;
  }
  Emitted emitted = AsEmitted(emitter_.AddOwn(task, Bind(task, op)));
  if (task.record.op.starts_with("StackPop") && stacked_arrays_.contains(array)) {
    Wire& handle = emitted.outputs[0];
    handle.array = stacked_arrays_.at(array);
    for (int i = 1; i < arrays_per_handle(); ++i) arrays.emplace(handle.array + i, handle.value);
    // Only its gradients may be used.
    arrays.emplace(handle.array, emitter_.absent());
  }
  if (op.access == Access::kReadArray) return emitted;
  emitter_.NoteChange();
  for (int i = 0; i < (is_new ? arrays_per_handle() : 1); ++i)
    arrays[array + i] = emitted.outputs.back().value;
  emitted.outputs.pop_back();
  if (is_new) {
    emitted.outputs[0].array = array;
    next_array_ += arrays_per_handle();
  }
  return emitted;
}

Emitted OpEmitter::EmitGradientArray(const Task& task) {
  const int array = Input(task, 0).array;
  if (array == Wire::kNoArray) FailAsStateless(task, 0, "array");
  if (array % arrays_per_handle() != 0)
    Fail("unsupported-control-flow", "second derivatives of a `TensorArray` are not supported");
  const int offset = gradient_sources_.at(task.record.attributes.Get<std::string>("source"));
  Emitted emitted = Forward(task, 2);
  emitted.outputs[0].array += offset;
  return emitted;
}

Emitted OpEmitter::EmitRandom(Task& task, const TensorFlowOp& op) {
  const NodeRecord& record = task.record;
  const bool is_seeded = op.access == Access::kSeeded;
  const DType dtype =
      is_seeded || record.types.contains("Tout") ? kF64 : RequiredType(record, "dtype");
  const Value shape =
      is_seeded ? emitter_.AddConstant(task, Tensor::Zeros(kI32, {0})) : Input(task, 0).value;
  const Node zeros = {
      .op = &kNoiseShape, .inputs = {shape}, .attributes = {{"dtype", dtype}}, .types = {{dtype}}};
  if (!IsFloat(dtype))
    Fail("type-mismatch", "`%s` gives floats, not %s", record.op, ToString(dtype));
  const Like like = Value(&emitter_.AddHelper(task, "shape", zeros), 0);
  const auto seed = static_cast<uint64_t>(record.attributes.GetOr<int64_t>("seed", 0));
  const auto second = static_cast<uint64_t>(record.attributes.GetOr<int64_t>("seed2", 0));
  RandomOptions options;
  if (seed != 0 || second != 0) options.seed = std::rotl(seed, 32) ^ second;

  // No name in a sound file has a tilde, so these take none that a later node needs.
  const ContextChange scope(emitter_.store(),
                            [&](BuildContext& context) { context.name_prefix = task.name + "~"; });
  auto* draw = op.access == Access::kNormal ? RandomNormal : TruncatedNormal;
  if (op.access == Access::kUniform || is_seeded) draw = RandomUniform;
  task.inputs.push_back({draw(like, 0, 1, options, Location::current())});
  emitter_.NoteChange();
  return AsEmitted(emitter_.AddOwn(task, Bind(task, op)));
}

}  // namespace sluice::tensorflow
