// The part of the body builder that turns each `Merge` into branches, one for each predicate that
// decides which of its inputs is live.

#include <algorithm>

#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/regions.h"

namespace sluice::tensorflow {
namespace {

constexpr uint64_t kNodesPerBranch = 3;

const OpDef& kDeadEnd = RegisterOp({
    .name = "tf.DeadEnd",
    .expand = [](const Expansion&) -> Values {
      Fail("dead-value", "every input of a `Merge` is on a path that was not taken");
    },
});

}  // namespace

std::vector<Wire> BodyBuilder::Choose(const Task& task, std::vector<Candidate> candidates,
                                      const Guard& context, const Giver& give) {
  std::erase_if(candidates,
                [&](const Candidate& each) { return Contradicts(context, each.guard); });
  if (candidates.empty()) return give(nullptr, context);
  const Candidate& first = candidates.front();
  std::vector<Link> roots;
  for (const Candidate& candidate : candidates) roots.push_back(candidate.link);
  Ensure(roots, context);
  if (Implies(context, first.guard)) return give(&first, context);

  const auto next = std::ranges::find_if(first.guard, [&](const Condition& condition) {
    return !Implies(context, {condition}) && Implies(context, flow_.GuardOf(condition.predicate));
  });
  if (next == first.guard.end())
    Fail("unsupported-control-flow", "the conditions that lead to a `Merge` do not nest");
  Ensure({next->predicate}, context);
  const Value selector = WireOf(next->predicate, context).value;
  if (selector.dtype() != kBool && selector.dtype() != DType::kUnknown)
    Fail("type-mismatch", "a `Switch` chooses by a bool, not %s", ToString(selector.dtype()));

  // What later nodes need from the regions, such as another `Merge` or a gradient, is exported.
  const auto is_pending = [&](int user) {
    return KindOf(record(user)) == "Switch" || !made_[user];
  };
  const auto descent = workshop_.Descend();
  // Each further predicate can double the branches.
  workshop_.RequireRoom(kNodesPerBranch);
  workshop_.inlined_nodes += context.empty() ? 0 : kNodesPerBranch;
  BranchBuilder branch(emitter_, task);
  std::vector<Link> exported;
  for (const bool holds : {true, false}) {
    Guard inner = context;
    inner.push_back({next->source, next->predicate, holds});
    const size_t earlier = history_.size();
    branch.AddRegion([&] { return Choose(task, candidates, inner, give); });
    for (const int node : std::span(history_).subspan(earlier)) {
      const std::vector<Wire>& outputs = made_[node].value().emitted.outputs;
      for (const auto& [output, users] : flow_.places[node].users) {
        if (output >= std::ssize(outputs) || std::ranges::none_of(users, is_pending)) continue;
        const Region* region = outputs[output].value.node()->region;
        if (region == nullptr || region->owner != nullptr ||
            region->parent != emitter_.store().context().region)
          continue;
        branch.Export(outputs[output]);
        exported.push_back({node, output});
      }
    }
  }
  std::vector<Wire> results = branch.Finish(selector, /*is_own=*/false).outputs;
  for (; !exported.empty(); exported.pop_back(), results.pop_back())
    made_[exported.back().node].value().emitted.outputs[exported.back().output] = results.back();
  return results;
}

// These nodes run whether or not their control inputs do.
void BodyBuilder::AwaitLiveControls(int node, const Guard& context, Task& task) {
  if (task.record.defect) throw Error(*task.record.defect);
  for (const Link& control : links(node).controls) {
    const bool is_outside = KindOf(record(control.node)) == "Enter";
    const Candidate only = {control, is_outside ? Guard() : flow_.places[control.node].guard};
    const auto await = [&](const Candidate* live, const Guard&) {
      Node waiter = Forwarding({emitter_.token()});
      if (live != nullptr) waiter.control_inputs = {made_[control.node].value().emitted.node};
      return AsEmitted(emitter_.AddHelper(task, "wait", waiter)).outputs;
    };
    const Value done = Choose(task, {only}, context, await)[0].value;
    task.controls.push_back(&emitter_.AddHelper(task, "wait", Forwarding({done})));
  }
}

Emitted BodyBuilder::EmitMerge(int node, const Guard& context, Task& task) {
  if (links(node).back_edge.node != Link::kBroken)
    Fail("unsupported-control-flow", "a `Merge` closes a loop that has no `Enter`");
  AwaitLiveControls(node, context, task);
  std::vector<Candidate> candidates;
  for (const Link& input : links(node).inputs)
    candidates.push_back({input, flow_.GuardOf(input), static_cast<int>(candidates.size())});
  const auto give = [&](const Candidate* live, const Guard& inner) -> std::vector<Wire> {
    if (live == nullptr)
      return AsEmitted(emitter_.AddHelper(task, "dead", {.op = &kDeadEnd, .types = {{}, {kI32}}}))
          .outputs;
    return {WireOf(live->link, inner), {emitter_.AddConstant(task, live->index)}};
  };
  const std::vector<Wire> chosen = Choose(task, candidates, context, give);
  Emitted emitted =
      AsEmitted(emitter_.AddOwn(task, Forwarding({chosen[0].value, chosen[1].value})));
  emitted.outputs[0] = {emitted.outputs[0].value, chosen[0].variable, chosen[0].array};
  return emitted;
}

}  // namespace sluice::tensorflow
