#include "importers/tensorflow/emitter.h"

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/strings/host_op.h"

namespace sluice::tensorflow {
namespace {

// It stands in for every node that cannot run.
const OpDef& kUnsupported = RegisterOp({
    .name = "tf.Unsupported",
    .expand = [](const Expansion&) -> Values {
      Fail("invalid-node", "it stands for a node in error, but has lost the reason");
    },
});

}  // namespace

Emitted AsEmitted(const Node& node) {
  Emitted emitted = {&node};
  for (int i = 0; i < std::ssize(node.types); ++i) emitted.outputs.push_back({Value(&node, i)});
  return emitted;
}

Node Forwarding(const std::vector<Value>& values) {
  Node node = {.op = FindTensorFlowOp("IdentityN")->definition, .inputs = values};
  for (const Value value : values) node.types.push_back({value.dtype()});
  return node;
}

Emitter::Emitter(const GraphRecord& top_level) {
  for (const NodeRecord& node : top_level.nodes) reserved_names_.insert(node.name);
  const Task shared = {.name = "_sluice",
                       .site = DefinitionSite::Recorded({{.file = top_level.file}})};
  token_ = AddConstant(shared, true);
  const Node absent = {.op = FindTensorFlowOp("FakeParam")->definition, .types = {{kListType}}};
  absent_ = {&AddHelper(shared, "absent", absent), 0};
}

const Node& Emitter::Add(Node node, bool keeps_name) {
  const std::string stem = node.name;
  while (store().Find(node.name) != nullptr ||
         (reserved_names_.contains(node.name) && (!keeps_name || node.name != stem)))
    node.name = absl::StrCat(stem, "_", ++last_suffix_[stem]);
  if (node.op->role != Role::kVariable) node.region = store().context().region;
  return store().Insert(std::move(node));
}

const Node& Emitter::AddOwn(const Task& task, Node node) {
  node.name = task.name;
  node.site = task.site;
  node.control_inputs.insert(node.control_inputs.end(), task.controls.begin(), task.controls.end());
  node.attributes.Set(kOpInFileAttr, task.record.op);
  // A node that several branches use is made in each.
  if (const Node* first = store().Find(task.name);
      first != nullptr && first->attributes.Get(kOpInFileAttr) == task.record.op)
    node.attributes.Set(kRepeatedInFileAttr, true);
  if (task.record.attributes.Has(kFixedAxesAttr))
    node.attributes.Set(kFixedAxesAttr, task.record.attributes.Get(kFixedAxesAttr));
  return Add(std::move(node), task.keeps_name);
}

const Node& Emitter::AddHelper(const Task& task, std::string_view role, Node node) {
  node.name = task.name + "/" + std::string(role);
  node.site = task.site;
  return Add(std::move(node), /*keeps_name=*/false);
}

Value Emitter::AddConstant(const Task& task, const Tensor& value) {
  const Node node = {
      .op = &ConstantOp(), .attributes = {{"value", value}}, .types = {value.type()}};
  return {&AddHelper(task, "constant", node), 0};
}

Value Emitter::AddArgument(const Task& task, Region& region, const TensorType& type) {
  const Node node = {.op = &ArgumentOp(),
                     .attributes = {{kIndexAttr, std::ssize(region.arguments)}},
                     .types = {type}};
  return region.arguments.emplace_back(&AddHelper(task, "argument", node), 0);
}

Emitted Emitter::AddDefective(const Task& task, Diagnostic defect, std::vector<TensorType> types) {
  Node node = {.op = &kUnsupported,
               .types = std::move(types),
               .defect = std::make_shared<Diagnostic>(std::move(defect))};
  for (const Wire& input : task.inputs) {
    if (input.value.node() != nullptr) node.inputs.push_back(input.value);
  }
  return AsEmitted(AddOwn(task, std::move(node)));
}

}  // namespace sluice::tensorflow
