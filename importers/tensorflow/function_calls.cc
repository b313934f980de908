// The part of the body builder for the ops that call functions.

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/regions.h"

namespace sluice::tensorflow {
namespace {

// TensorFlow takes any type as a truth value.
Value AsBool(Emitter& emitter, const Task& task, Value value) {
  if (value.dtype() == kBool) return value;
  const Node node = {
      .op = FindTensorFlowOp("ToBool")->definition, .inputs = {value}, .types = {{kBool}}};
  return {&emitter.AddHelper(task, "truth", node), 0};
}

}  // namespace

std::vector<Wire> BodyBuilder::Inline(const Task& task, const std::string& function,
                                      std::string_view role, const std::vector<Wire>& arguments) {
  if (std::ranges::count(workshop_.calls, function) > 0)
    Fail("unsupported-control-flow", "the function `%s` calls itself", function);
  const Flow& flow = workshop_.library.Function(function);
  workshop_.calls.push_back(function);
  const absl::Cleanup leave = [&] { workshop_.calls.pop_back(); };
  return BodyBuilder(workshop_, flow, task.name + "/" + std::string(role)).BuildFunction(arguments);
}

Emitted BodyBuilder::EmitBranches(const Task& task, Value selector,
                                  const std::vector<std::string>& functions,
                                  const std::vector<Wire>& arguments) {
  BranchBuilder branch(emitter_, task);
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string role = functions.size() > 1 ? "branch_" + std::to_string(i) + "/" : "";
    branch.AddRegion([&] { return Inline(task, functions[i], role, arguments); });
  }
  return branch.Finish(selector, /*is_own=*/true);
}

Emitted BodyBuilder::EmitConditional(const Task& task) {
  if (task.inputs.empty()) Fail("invalid-node", "`%s` has nothing to choose by", task.record.op);
  const Attributes& attributes = task.record.attributes;
  const Value selector = task.inputs[0].value;
  const std::vector arguments(task.inputs.begin() + 1, task.inputs.end());
  if (task.record.op.ends_with("If")) {
    return EmitBranches(
        task, AsBool(emitter_, task, selector),
        {attributes.Get<std::string>("then_branch"), attributes.Get<std::string>("else_branch")},
        arguments);
  }
  if (selector.dtype() != kI32 && selector.dtype() != DType::kUnknown)
    Fail("type-mismatch", "`Case` chooses by an i32, not %s", ToString(selector.dtype()));
  return EmitBranches(task, selector, attributes.Get<std::vector<std::string>>("branches"),
                      arguments);
}

Emitted BodyBuilder::EmitWhile(const Task& task) {
  const auto& condition = task.record.attributes.Get<std::string>("cond");
  const auto& body = task.record.attributes.Get<std::string>("body");
  Loop loop = {.initial = task.inputs, .is_unchanged = std::vector<bool>(task.inputs.size())};
  const Flow& flow = workshop_.library.Function(body);
  const std::vector<Link>& results = flow.links.of_node.back().inputs;
  for (size_t i = 0; i < std::min(results.size(), task.inputs.size()); ++i)
    loop.is_unchanged[i] = std::cmp_equal(flow.SourceOf(results[i]).node, i);
  loop.condition = [&](const std::vector<Wire>& carried) {
    const std::vector<Wire> answer = Inline(task, condition, "condition/", carried);
    if (answer.size() != 1) Fail("invalid-node", "a loop's condition must give one result");
    return AsBool(emitter_, task, answer[0].value);
  };
  loop.body = [&](const std::vector<Wire>& carried) {
    return Inline(task, body, "body/", carried);
  };
  return EmitLoop(emitter_, task, loop, workshop_.ops.arrays_per_handle(), /*is_own=*/true);
}

}  // namespace sluice::tensorflow
