#include "importers/tensorflow/array_emitter.h"

#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {

bool IsGradientArray(const NodeRecord& node) {
  return node.op == "TensorArrayGrad" || node.op == "TensorArrayGradV2" ||
         node.op == "TensorArrayGradV3";
}

ArrayEmitter::ArrayEmitter(Emitter& emitter, const ModelRecord& model) : emitter_(emitter) {
  const auto note_sources = [&](const GraphRecord& graph) {
    for (const NodeRecord& node : graph.nodes) {
      const auto* source = IsGradientArray(node) ? node.Find<std::string>("source") : nullptr;
      if (source != nullptr) gradient_sources_.emplace(*source, arrays_per_handle());
    }
  };
  note_sources(model.graph);
  for (const auto& [name, function] : model.functions) note_sources(function);
}

// The gradient of a split joins only as many elements as it made, though the array may have grown.
void ArrayEmitter::FollowSplits(Task& task, int array) {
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

Emitted ArrayEmitter::EmitAccess(Task& task, const TensorFlowOp& op) {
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

Emitted ArrayEmitter::EmitGradientArray(const Task& task) {
  const int array = Input(task, 0).array;
  if (array == Wire::kNoArray) FailAsStateless(task, 0, "array");
  if (array % arrays_per_handle() != 0)
    Fail("unsupported-control-flow", "second derivatives of a `TensorArray` are not supported");
  const int offset = gradient_sources_.at(task.record.attributes.Get<std::string>("source"));
  Emitted emitted = Forward(emitter_, task, 2);
  emitted.outputs[0].array += offset;
  return emitted;
}

}  // namespace sluice::tensorflow
