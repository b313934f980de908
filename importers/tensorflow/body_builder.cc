#include "importers/tensorflow/body_builder.h"

#include <algorithm>
#include <unordered_set>

#include "core/limits.h"
#include "importers/tensorflow/input_ops.h"
#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {
namespace {

// Whether the making of a region around it failed, so that it will never run.
bool IsAbandoned(const Region* region, const Region* current) {
  while (region != nullptr && region->owner != nullptr) region = region->parent;
  return !IsWithin(current, region);
}

}  // namespace

bool WritesVariable(const NodeRecord& node) {
  const TensorFlowOp* op = FindTensorFlowOp(node.op);
  return op != nullptr && (op->access == Access::kUpdate || op->access == Access::kOverwrite);
}

void Workshop::RequireRoom(uint64_t nodes) const {
  limits::kInlinedNodes.Check(SaturatingSum(inlined_nodes, nodes),
                              "the model's calls, branches and loops come to");
}

std::vector<std::string> FlowOpNames() {
  return {"Case",
          "ControlTrigger",
          "Enter",
          "Exit",
          "If",
          "LoopCond",
          "Merge",
          "NextIteration",
          "PartitionedCall",
          "RefEnter",
          "RefExit",
          "RefMerge",
          "RefNextIteration",
          "RefSwitch",
          "StatefulPartitionedCall",
          "StatelessCase",
          "StatelessIf",
          "StatelessWhile",
          "Switch",
          "While"};
}

BodyBuilder::BodyBuilder(Workshop& workshop, const Flow& flow, std::string prefix,
                         std::vector<const Node*> awaited)
    : workshop_(workshop),
      emitter_(workshop.emitter),
      flow_(flow),
      prefix_(std::move(prefix)),
      awaited_(std::move(awaited)),
      made_(flow.places.size()),
      changes_state_(flow.places.size()) {}

void BodyBuilder::BuildTopLevel() {
  // Nothing links a table's initialiser to the ops that read the table.
  NodeSearch search(workshop_.library.model(), IsTableInitializer);
  std::vector<Link> initializers;
  for (const int i : flow_.links.order) {
    if (flow_.places[i].frame == 0 && search.FindsIn(record(i))) initializers.push_back({i});
  }
  Ensure(initializers, {});
  for (const int i : flow_.links.order) {
    if (!made_[i] && flow_.places[i].frame == 0 && flow_.places[i].guard.empty()) Make(i, {});
  }
  const Diagnostic inside = {.code = "escaped-value",
                             .message = "a node is needed that is inside a conditional or a loop",
                             .help = "use a `Merge` or an `Exit` that it leads to"};
  for (const int i : flow_.links.order) {
    if (emitter_.store().Find(record(i).name) == nullptr)
      emitter_.AddDefective(TaskFor(i), record(i).defect.value_or(inside), TypesFromUses(i));
  }
}

Task BodyBuilder::BuildFunction(const std::vector<Wire>& arguments) {
  const auto count = std::ranges::count(flow_.graph.nodes, kArgumentOp, &NodeRecord::op);
  if (count != std::ssize(arguments)) {
    Fail("invalid-node", "the function `%s` takes %s, not %d", flow_.graph.function,
         CountOf(count, "argument"), arguments.size());
  }
  workshop_.RequireRoom(workshop_.library.InlinedSize(flow_.graph.function));
  workshop_.inlined_nodes += made_.size();
  for (int i = 0; i < count; ++i) Remember(i, {arguments[i].value.node(), {arguments[i]}}, {});

  const int exit = static_cast<int>(made_.size()) - 1;
  std::vector<Link> roots = links(exit).inputs;
  roots.insert(roots.end(), links(exit).controls.begin(), links(exit).controls.end());
  Ensure(roots, {});
  Task task = TaskFor(exit);
  Connect(exit, {}, task);
  if (task.record.defect) throw Error(*task.record.defect);
  return task;
}

const Emitted* BodyBuilder::AtTopLevel(int node) const {
  const std::optional<Made>& made = made_[node];
  return made && made->emitted.node->region == nullptr ? &made->emitted : nullptr;
}

Task BodyBuilder::TaskFor(int node) const {
  const Traces& traces = workshop_.library.model().traces;
  auto trace = traces.find(record(node).name + "@" + flow_.graph.function);
  if (trace == traces.end() && prefix_.empty()) trace = traces.find(record(node).name);
  return {.record = record(node),
          .name = prefix_ + record(node).name,
          .keeps_name = prefix_.empty(),
          .site = DefinitionSite::Recorded(
              trace != traces.end() ? trace->second
                                    : std::vector<SourceFrame>{{.file = flow_.graph.file}})};
}

std::vector<TensorType> BodyBuilder::TypesFromUses(int node) const {
  std::vector<TensorType> types(std::clamp(record(node).annotated_outputs, 1, kMaxOutputs));
  for (const auto& [output, dtype] : flow_.places[node].used_as) {
    if (output >= std::ssize(types)) types.resize(output + 1);
    types[output].dtype = dtype;
  }
  return types;
}

Wire BodyBuilder::WireOf(const Link& link, const Guard& context) const {
  if (link.node == Link::kBroken) Fail("dangling-input", "an input is not in the graph");
  const std::optional<Made>& made = made_[link.node];
  const std::string& name = record(link.node).name;
  if (made && link.output >= std::ssize(made->emitted.outputs)) {
    Fail("dangling-input", "the input `%s:%d` is not in the graph: that node has %s", name,
         link.output, CountOf(std::ssize(made->emitted.outputs), "output"));
  }
  const bool is_live = made && Implies(context, flow_.GuardOf(link)) &&
                       (KindOf(record(link.node)) == "Enter" || Implies(context, made->context));
  if (!is_live) {
    Fail("unsupported-control-flow", "`%s` is used outside the conditional or loop that it is in",
         name);
  }
  const Wire& wire = made->emitted.outputs[link.output];
  if (!IsWithin(emitter_.store().context().region, wire.value.node()->region))
    Fail("unsupported-control-flow", "the conditionals and loops around `%s` do not nest", name);
  return wire;
}

void BodyBuilder::Connect(int node, const Guard& context, Task& task) const {
  std::vector<Link> inputs = links(node).inputs;
  // The predicate of a `Switch` is read by the branches that the `Merge` nodes become.
  if (KindOf(record(node)) == "Switch" && inputs.size() == 2) inputs.pop_back();
  for (const Link& link : inputs) {
    try {
      task.inputs.push_back(WireOf(link, context));
    } catch (const Error& error) {
      task.inputs.emplace_back();
      if (!task.record.defect) task.record.defect = error.diagnostics().front();
    }
  }
  const auto is_source = [&](const Link& link) {
    return link.node == Link::kBroken || record(link.node).op == kArgumentOp ||
           record(link.node).op == "Const";
  };
  if (record(node).op != "Const" && std::ranges::all_of(inputs, is_source))
    task.controls = awaited_;
  for (const Link& link : links(node).controls) {
    if (link.node == Link::kBroken) continue;
    const std::optional<Made>& made = made_[link.node];
    if (made && !IsAbandoned(made->emitted.node->region, emitter_.store().context().region)) {
      task.controls.push_back(made->emitted.node);
    } else if (!task.record.defect) {
      task.record.defect = {.code = "unsupported-control-flow",
                            .message = "`" + record(link.node).name +
                                       "` is awaited outside the "
                                       "conditional or loop that it is in"};
    }
  }
}

void BodyBuilder::Remember(int node, Emitted emitted, const Guard& context) {
  made_[node] = {std::move(emitted), context};
  history_.push_back(node);
}

void BodyBuilder::Ensure(const std::vector<Link>& roots, const Guard& context) {
  std::vector<int> wanted;
  std::unordered_set<int> seen;
  const auto want = [&](const Link& link) {
    if (link.node != Link::kBroken && !made_[link.node] && seen.insert(link.node).second)
      wanted.push_back(link.node);
  };
  std::ranges::for_each(roots, want);
  for (size_t done = 0; done < wanted.size();) {
    const int node = wanted[done++];
    if (flow_.IsLoopSwitch(node)) {
      want(links(node).inputs[0]);
    } else if (KindOf(record(node)) != "Exit") {
      std::ranges::for_each(links(node).inputs, want);
    }
    std::ranges::for_each(links(node).controls, want);
  }
  std::ranges::sort(wanted, {}, [&](int node) { return flow_.places[node].position; });
  for (const int node : wanted) {
    if (!made_[node] && Implies(context, flow_.places[node].guard)) Make(node, context);
  }
}

void BodyBuilder::Make(int node, const Guard& context) {
  Task task = TaskFor(node);
  const int64_t changes = emitter_.changes();
  // An array may be left in a region that is never finished.
  const bool has_regions = FindTensorFlowOp(task.record.op) == nullptr;
  const std::map<int, Value> arrays = has_regions ? emitter_.arrays() : std::map<int, Value>();
  try {
    const auto descent = workshop_.Descend();
    if (changes_state_[node])
      Fail("unsupported-control-flow", "a loop's condition and body share a node that has state");
    Remember(node, Dispatch(node, context, task), context);
  } catch (const Error& error) {
    if (has_regions) emitter_.arrays() = arrays;
    const Diagnostic defect = task.record.defect.value_or(error.diagnostics().front());
    if (defect.code == "unsupported-op" && task.record.op != "OneShotIterator")
      AwaitUnsupportedOps(task);
    Remember(node, emitter_.AddDefective(task, defect, TypesFromUses(node)), context);
  }
  changes_state_[node] = emitter_.changes() != changes;
}

Emitted BodyBuilder::Dispatch(int node, const Guard& context, Task& task) {
  std::string_view kind = KindOf(record(node));
  if (kind == "Merge") return EmitMerge(node, context, task);
  if (kind == "Exit") return EmitExit(node, context, task);
  if (kind == "ControlTrigger") {
    AwaitLiveControls(node, context, task);
    return AsEmitted(emitter_.AddOwn(task, Forwarding({})));
  }
  Connect(node, context, task);
  if (kind == "Switch" && links(node).inputs.size() != 2)
    Fail("invalid-node", "`Switch` takes 2 inputs, not %d", links(node).inputs.size());
  if (kind == "Switch" || kind == "Enter" || kind == "NextIteration" || kind == "LoopCond")
    return Forward(emitter_, task, 1);

  if (IsInputOp(kind)) {
    return EmitInputOp(emitter_, task, [&](const std::string& function, const auto& arguments) {
      return Inline(task, function, "function/", arguments);
    });
  }
  if (kind.starts_with("Stateless")) kind.remove_prefix(std::string_view("Stateless").size());
  if (const TensorFlowOp* op = FindTensorFlowOp(kind);
      workshop_.chains_reads && op != nullptr && op->access == Access::kRead)
    task.record.attributes.Set(kChainedAttr, true);
  const std::string callee = workshop_.library.CalleeOf(task.record);
  if (callee.empty() && kind != "If" && kind != "Case" && kind != "While")
    return workshop_.ops.Emit(task);
  if (task.record.defect) throw Error(*task.record.defect);
  if (!callee.empty()) return EmitCall(task, callee);
  return kind == "While" ? EmitWhile(task) : EmitConditional(task);
}

}  // namespace sluice::tensorflow
