#include "importers/tensorflow/task_binding.h"

#include <algorithm>

#include "importers/tensorflow/ops/complex_numbers.h"
#include "importers/tensorflow/signature_binding.h"

namespace sluice::tensorflow {
namespace {

const OpDef& kCopies = RegisterOp({
    .name = "tf.Copies",
    .expand = [](const Expansion& op) -> Values { return std::vector{op[0], op[0]}; },
});

}  // namespace

const ElementType* DeclaredType(const NodeRecord& record, std::string_view name, size_t i) {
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

void FailAsStateless(const Task& task, size_t i, std::string_view kind) {
  // A handle that an unsupported op gives is no second mistake.
  if (const auto& cause = task.inputs[i].value.node()->defect) throw Error(*cause);
  Fail("unsupported-control-flow", "input %d of `%s` is not one %s that is known when loading", i,
       task.record.op, kind);
}

Node Bind(Task& task, const TensorFlowOp& op) {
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
  Dims lists;
  for (int64_t i = 0; i < std::ssize(op.signature.outputs); ++i) {
    if (op.signature.outputs[i].holds_lists) lists.push_back(i);
  }
  if (!lists.empty()) node.attributes.Set(kListOutputsAttr, lists);
  return node;
}

Emitted Forward(Emitter& emitter, const Task& task, size_t count) {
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
    if (count == 1 && shares_memory && wire.value.node()->attributes.Has(kReferenceAttr))
      node.attributes.Set(kReferenceAttr, true);
    if (wire.is_ref() && !op.starts_with("Ref")) wire.variable = nullptr;
    outputs.push_back(wire);
  }
  if (count == 1) node.attributes.Set(kKeepsScalarsAttr, true);
  if (is_switch) {
    node.op = &kCopies;
    node.types.resize(2, TensorType(node.types[0]));
    outputs.resize(2, Wire(outputs[0]));
  }
  const Node& added = emitter.AddOwn(task, std::move(node));
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i].value = {&added, i};
  return {&added, outputs};
}

}  // namespace sluice::tensorflow
