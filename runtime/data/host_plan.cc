#include "runtime/data/host_plan.h"

#include <algorithm>

#include "compiler/specialize/specializer.h"
#include "ops/data/data_ops.h"

namespace sluice::data {
namespace {

bool IsWrite(const Node* node) { return node->op->role == Role::kWrite; }

// Whether every region around it is a branch that is known to be taken.
bool RunsOnce(const Node& node, const NeededNodes& needed) {
  for (const Region* region = node.region; region != nullptr; region = region->parent) {
    if (region->owner == nullptr || region->owner->op->role != Role::kBranch ||
        !needed.ChosenBranch(*region->owner))
      return false;
  }
  return true;
}

HostPlan::HostOp HostOpOf(const Node& node) {
  HostPlan::HostOp step = {&node, {node.inputs.begin() + HandleCount(node), node.inputs.end()}};
  std::ranges::copy_if(node.control_inputs, std::back_inserter(step.awaited),
                       [](const Node* input) { return input->op->role != Role::kHost; });
  return step;
}

bool IsResult(Value value) { return value.node()->op->role == Role::kHost; }

bool CanBeFetched(const HostPlan::HostOp& step) {
  const auto is_at_hand = [](Value value) {
    return value.node()->region == nullptr || IsResult(value) || ConstantOf(value);
  };
  return std::ranges::all_of(step.operands, is_at_hand) &&
         std::ranges::all_of(step.awaited, [](const Node* node) { return !node->region; });
}

// The first node behind a step that must not run in a program of its own, or null.
const Node* EffectBehind(const HostPlan::HostOp& step, const NeededNodes& needed) {
  const Dependencies behind(
      step.operands, step.awaited,
      {.is_given = [&](Value value) { return needed.IsFed(value) || IsResult(value); },
       .chosen_branch = [&](const Node& branch) { return needed.ChosenBranch(branch); }});
  for (const Node* node : behind.nodes()) {
    if (IsWrite(node) || node->op->name.find("Print") != std::string::npos) return node;
    if (node->op->role != Role::kRead || !IsChained(*node)) continue;
    // Such a read follows the writes before it, though it does not need them.
    const auto write = std::ranges::find_if(needed.nodes(), [&](const Node* other) {
      return IsWrite(other) && other->id < node->id &&
             other->inputs[0].node() == node->inputs[0].node();
    });
    if (write != needed.nodes().end()) return *write;
  }
  return nullptr;
}

bool IsLastEnqueue(const Node& node, const NeededNodes& needed) {
  const auto uses_it = [&](const Node* user) {
    return std::ranges::count(user->control_inputs, &node) > 0 ||
           std::ranges::count(user->inputs, &node, &Value::node) > 0;
  };
  return IsEnqueue(node) && node.region == nullptr && !needed.Contains({&node, 0}) &&
         std::ranges::any_of(needed.nodes(), IsWrite) &&
         std::ranges::none_of(needed.nodes(), uses_it);
}

}  // namespace

bool IsHostOp(const Node& node, const KnownConditions& request) {
  if (node.op->role != Role::kHost) return false;
  for (int i = 0; i < std::ssize(node.types); ++i) {
    if (!request.IsFed({&node, i})) return true;
  }
  return false;
}

bool HasHostOps(const NeededNodes& needed) {
  return std::ranges::any_of(needed.nodes(),
                             [&](const Node* node) { return IsHostOp(*node, needed); });
}

bool IsEnqueue(const Node& node) {
  return OpOf(node) == Op::kEnqueue || OpOf(node) == Op::kEnqueueMany;
}

Request::Feed TokenFeed(Value value) {
  static const auto* const token = new Tensor(true);
  return {value, {kBool, {}}, token};
}

bool IsFed(Value value, const std::vector<Request::Feed>& feeds) {
  return std::ranges::any_of(
      feeds, [&](const Request::Feed& feed) { return KeyOf(feed.value) == KeyOf(value); });
}

Request WithoutDatasets(Request request, const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) {
    if (OpOf(*node) == Op::kInitialize && HandleCount(*node) == 2 &&
        !IsFed(node->inputs[1], request.feeds))
      request.feeds.push_back(TokenFeed(node->inputs[1]));
  }
  return request;
}

HostPlan PlanHostOps(const NeededNodes& needed) {
  HostPlan plan;
  for (const Node* node : needed.nodes()) {
    if (!IsHostOp(*node, needed)) continue;
    plan.ops.push_back(node);
    if (!IsDataset(*node)) continue;
    throw Error(Blame(*node, {.code = "unsupported-dtype",
                              .message = "`" + node->name + "` is a dataset, not a tensor",
                              .help = "fetch what an iterator over it gives"}));
  }
  for (const Node* node : plan.ops) {
    const HostPlan::HostOp step = HostOpOf(*node);
    std::string obstacle;
    if (!RunsOnce(*node, needed) || !CanBeFetched(step)) {
      obstacle = "is inside a branch or a loop";
    } else if (node == plan.ops.back() && IsLastEnqueue(*node, needed)) {
      plan.last_enqueue = step;
    } else if (const Node* effect = EffectBehind(step, needed)) {
      obstacle = "comes after the effect of `" + effect->name + "`";
    } else {
      plan.steps.push_back(step);
    }
    if (obstacle.empty()) continue;
    const Diagnostic why = {
        .code = kDynamicShape,
        .message = absl::StrFormat("the run cannot be one compiled program, as `%s` %s", node->name,
                                   obstacle),
        .help = "`Session::Run` follows such a run op by op"};
    return {.why_eager = Blame(*node, why), .ops = plan.ops};
  }
  return plan;
}

}  // namespace sluice::data
