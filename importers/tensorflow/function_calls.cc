// The part of the body builder for the ops that call functions.

#include <algorithm>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "core/limits.h"
#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/regions.h"
#include "importers/tensorflow/task_binding.h"

namespace sluice::tensorflow {
namespace {

// It makes the nodes that it waits for run whenever its region does.
const OpDef& kEffects = RegisterOp({.name = "tf.Effects",
                                    .expand = [](const Expansion&) { return Values(); },
                                    .role = Role::kEffect});

// TensorFlow takes any type as a truth value.
Value AsBool(Emitter& emitter, const Task& task, Value value) {
  if (value.dtype() == kBool) return value;
  const Node node = {
      .op = FindTensorFlowOp("ToBool")->definition, .inputs = {value}, .types = {{kBool}}};
  return {&emitter.AddHelper(task, "truth", node), 0};
}

}  // namespace

Task BodyBuilder::BuildCallee(const Task& task, const std::string& function, std::string_view role,
                              const std::vector<Wire>& arguments,
                              std::vector<const Node*> awaited) {
  if (std::ranges::count(workshop_.calls, function) > 0)
    Fail("unsupported-control-flow", "the function `%s` calls itself", function);
  const Flow& flow = workshop_.library.Function(function);
  workshop_.calls.push_back(function);
  const absl::Cleanup leave = [&] { workshop_.calls.pop_back(); };
  return BodyBuilder(workshop_, flow, task.name + "/" + std::string(role), std::move(awaited))
      .BuildFunction(arguments);
}

std::vector<Wire> BodyBuilder::Return(const Task& exit) {
  if (!exit.controls.empty())
    emitter_.AddHelper(exit, "effects", {.op = &kEffects, .control_inputs = exit.controls});
  return exit.inputs;
}

std::vector<Wire> BodyBuilder::Inline(const Task& task, const std::string& function,
                                      std::string_view role, const std::vector<Wire>& arguments) {
  return Return(BuildCallee(task, function, role, arguments, {}));
}

// The function's nodes stand beside the call, where they can be fed and fetched, and a run can be
// cut between them. The call itself is a branch with one region, so it is needed output by output.
Emitted BodyBuilder::EmitCall(const Task& task, const std::string& function) {
  const int64_t first = emitter_.store().size();
  const bool chains_reads = workshop_.chains_reads;
  const absl::Cleanup restore = [&] { workshop_.chains_reads = chains_reads; };
  workshop_.chains_reads = chains_reads || workshop_.writes.FindsIn(task.record);
  Task exit = BuildCallee(task, function, "", task.inputs, task.controls);
  const Region* here = emitter_.store().context().region;
  for (const Node* node : emitter_.store().nodes(first)) {
    if (node->has_effect && node->region == here && node->op->role == Role::kHost)
      exit.controls.push_back(node);
  }
  BranchBuilder branch(emitter_, task);
  branch.AddRegion([&] { return Return(exit); });
  return branch.Finish(emitter_.token(), /*is_own=*/true);
}

void BodyBuilder::AwaitUnsupportedOps(Task& task) {
  static const auto* const supported = new std::vector(SupportedOpNames());
  const ModelRecord& model = workshop_.library.model();
  const ContextChange top = sluice::AtTopLevel(emitter_.store());
  std::vector<const GraphRecord*> functions = FunctionsOf(task.record, model);
  for (std::set<const GraphRecord*> seen; !functions.empty();) {
    const GraphRecord* function = functions.back();
    functions.pop_back();
    if (!seen.insert(function).second) continue;
    workshop_.inlined_nodes += function->nodes.size();
    if (workshop_.inlined_nodes > limits::kInlinedNodes.most) return;
    for (const NodeRecord& inner : function->nodes) {
      std::ranges::copy(FunctionsOf(inner, model), std::back_inserter(functions));
      if (inner.op == kArgumentOp || inner.op == kReturnOp || model.functions.contains(inner.op) ||
          std::ranges::binary_search(*supported, inner.op))
        continue;
      const Task own = {.record = {.op = inner.op},
                        .name = task.name + "/function/" + inner.name,
                        .site = task.site};
      task.controls.push_back(emitter_.AddDefective(own, UnsupportedOp(inner.op), {{}}).node);
    }
  }
}

Emitted BodyBuilder::EmitConditional(const Task& task) {
  if (task.inputs.empty()) Fail("invalid-node", "`%s` has nothing to choose by", task.record.op);
  const Attributes& attributes = task.record.attributes;
  Value selector = task.inputs[0].value;
  std::vector<std::string> functions;
  if (task.record.op.ends_with("If")) {
    selector = AsBool(emitter_, task, selector);
    functions = {attributes.Get<std::string>("then_branch"),
                 attributes.Get<std::string>("else_branch")};
  } else {
    if (selector.dtype() != kI32 && selector.dtype() != DType::kUnknown)
      Fail("type-mismatch", "`Case` chooses by an i32, not %s", ToString(selector.dtype()));
    functions = attributes.Get<std::vector<std::string>>("branches");
  }
  const std::vector arguments(task.inputs.begin() + 1, task.inputs.end());
  BranchBuilder branch(emitter_, task);
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string role = functions.size() > 1 ? "branch_" + std::to_string(i) + "/" : "";
    branch.AddRegion([&] { return Inline(task, functions[i], role, arguments); });
  }
  return branch.Finish(selector, /*is_own=*/true);
}

Emitted BodyBuilder::EmitWhile(const Task& task) {
  const auto& condition = task.record.attributes.Get<std::string>("cond");
  const auto& body = task.record.attributes.Get<std::string>("body");
  Loop loop = {.initial = task.inputs, .is_unchanged = std::vector<bool>(task.inputs.size())};
  // What an unsupported op gives has no type, which the body would report as further mistakes.
  for (size_t i = 0; i < loop.initial.size(); ++i) {
    Value& value = loop.initial[i].value;
    const ElementType* declared = DeclaredType(task.record, "T", i);
    if (value.dtype() != DType::kUnknown || declared == nullptr) continue;
    Node typed = Forwarding({value});
    typed.types = {{declared->name == "variant" ? kListType : declared->dtype}};
    value = {&emitter_.AddHelper(task, "input", typed), 0};
  }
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
