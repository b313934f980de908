#include "importers/onnx/op_binding.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "importers/onnx/ops/constants.h"
#include "importers/onnx/ops/registry.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {
namespace {

// It stands in for every op that has no definition. The attribute `op` says for which.
const OpDef& kUnsupported = RegisterOp({
    .name = "onnx.Unsupported",
    .expand = [](const Expansion& op) -> Values {
      Fail("invalid-node", "it stands for a `%s` node in error, but has lost the reason",
           op.Get<std::string>("op"));
    },
});

void Bind(const OnnxOp& op, const NodeRecord& record, const std::vector<Value>& inputs,
          int64_t opset, Node& node) {
  if (record.callee == Callee{.name = "Constant"} && record.outputs.size() == 1) {
    const Tensor value = ConstantValue(record.attributes);
    node = {.op = &ConstantOp(), .attributes = {{"value", value}}, .types = {value.type()}};
    return;
  }
  Dims positions;
  std::vector<TensorType> types;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].node() == nullptr) continue;
    positions.push_back(i);
    types.push_back(inputs[i].type());
  }
  node.attributes = record.attributes;
  node.attributes.Set(kOpsetAttribute, opset);
  node.attributes.Set(kPositionsAttribute, positions);
  node.attributes.Set(kOutputsAttribute, std::ssize(record.outputs));
  node.types = op.definition->infer({types, node.attributes});
}

}  // namespace

std::string QualifiedName(const Callee& callee) {
  return callee.domain.empty() ? callee.name : callee.domain + "." + callee.name;
}

// A later version of an op may mean something else, so one that is not known is not guessed at.
int64_t CheckedOpset(const NodeRecord& record, const Opsets& opsets, int since,
                     const std::vector<std::string>& attributes) {
  const Callee& callee = record.callee;
  const std::string name = QualifiedName(callee);
  const auto opset = opsets.find(callee.domain);
  if (opset == opsets.end()) {
    Fail("invalid-node", "the model imports no opset for the domain of `%s`", name);
  }
  if (opset->second > NewestOpset(callee.domain)) {
    throw Error(Diagnostic{
        .code = "unsupported-op",
        .message = absl::StrFormat("the model uses ONNX opset %d, and the newest supported is %d",
                                   opset->second, NewestOpset(callee.domain)),
        .help = "export it for an earlier opset"});
  }
  if (opset->second < since) {
    Fail("unsupported-op", "the ONNX op `%s` is supported from opset %d, but the model uses %d",
         name, since, opset->second);
  }
  const auto require_known = [&](const std::string& attribute) {
    if (std::ranges::count(attributes, attribute) > 0) return;
    Fail("unsupported-attribute", "the attribute `%s` of the ONNX op `%s` is not supported",
         attribute, name);
  };
  for (const auto& [attribute, value] : record.attributes.entries()) require_known(attribute);
  for (const auto& [attribute, graph] : record.graphs) require_known(attribute);
  return opset->second;
}

const RecordedOp* FindRecordedOp(const NodeRecord& record, const std::vector<Value>& inputs,
                                 const Opsets& opsets) {
  static const auto* const families = new auto(RecordedFamilies());
  for (const auto& [family, ops] : *families) {
    const auto entry = ops->find(QualifiedName(record.callee));
    if (entry == ops->end()) continue;
    const RecordedOp& op = entry->second;
    return op.applies == nullptr || op.applies(record, inputs, opsets) ? &op : nullptr;
  }
  return nullptr;
}

std::optional<Tensor> TakeStringLabels(NodeRecord& record) {
  const std::string& op = record.callee.name;
  if (record.callee.domain != "ai.onnx.ml" || !op.ends_with("Classifier")) return std::nullopt;
  std::optional<Tensor> labels;
  Attributes others;
  for (const auto& [name, value] : record.attributes.entries()) {
    const auto* strings = std::get_if<std::vector<std::string>>(&value);
    if (name != "classlabels_strings" || strings == nullptr) {
      others.Set(name, value);
    } else if (!strings->empty()) {
      labels = Tensor::Strings({std::ssize(*strings)}, *strings);
    }
  }
  if (labels) {
    others.Set(op.starts_with("Tree") ? "classlabels_int64s" : "classlabels_ints",
               AxisRange(0, labels->size()));
  }
  record.attributes = std::move(others);
  return labels;
}

Node Unrunnable(const NodeRecord& record, const std::vector<Value>& inputs) {
  Node node = {.op = &kUnsupported, .attributes = {{"op", QualifiedName(record.callee)}}};
  std::ranges::copy_if(inputs, std::back_inserter(node.inputs),
                       [](Value input) { return input.node() != nullptr; });
  node.types.resize(record.outputs.size());
  if (record.defect) node.defect = std::make_shared<Diagnostic>(*record.defect);
  return node;
}

Node BindOp(const NodeRecord& record, const std::vector<Value>& inputs, const Opsets& opsets) {
  Node node = Unrunnable(record, inputs);
  try {
    const std::string name = QualifiedName(record.callee);
    const OnnxOp* op = FindOnnxOp(name);
    if (op == nullptr) {
      throw Error(Diagnostic{.code = "unsupported-op",
                             .message = "the ONNX op `" + name + "` is not supported",
                             .help = "feeding a node's outputs cuts it out of the run"});
    }
    node.op = op->definition;
    if (!record.defect)
      Bind(*op, record, inputs, CheckedOpset(record, opsets, op->since, op->attributes), node);
  } catch (const Error& error) {
    node.defect = std::make_shared<Diagnostic>(error.diagnostics().front());
  }
  return node;
}

}  // namespace sluice::onnx
