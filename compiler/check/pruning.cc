#include "compiler/check/pruning.h"

#include <algorithm>

#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"
#include "ops/autodiff/layer_updates.h"

namespace sluice {
namespace {

constexpr int kMaxConditionDepth = 12;

}  // namespace

KnownConditions::KnownConditions(const Request& request) : request_(request) {
  for (size_t i = 0; i < request.feeds.size(); ++i)
    feeds_.try_emplace(KeyOf(request.feeds[i].value), i);
}

std::optional<size_t> KnownConditions::ChosenBranch(const Node& branch) const {
  const std::optional<bool> holds = Settle(branch.inputs[0], 0);
  return holds ? std::optional(sluice::ChosenBranch(*holds, branch.regions.size())) : std::nullopt;
}

std::optional<bool> KnownConditions::Settle(Value condition, int depth) const {
  const Node& node = *condition.node();
  if (condition.dtype() != kBool || node.defect || depth > kMaxConditionDepth) return std::nullopt;
  if (const auto fed = feeds_.find(KeyOf(condition)); fed != feeds_.end()) {
    const Tensor* tensor = request_.feeds[fed->second].tensor;
    if (tensor == nullptr || tensor->type() != TensorType{kBool, {}}) return std::nullopt;
    return assumed_feeds_.emplace(fed->second, tensor->item<bool>()).first->second.item<bool>();
  }
  if (node.op == &ConstantOp() || node.op == &NumberOp()) {
    const auto& value = node.attributes.Get(kValueAttr);
    return value.rank() == 0 ? std::optional(value.Cast(kBool).item<bool>()) : std::nullopt;
  }
  const std::string& name = node.op->name;
  // Importers mark the ops of theirs that leave a scalar as it is.
  const bool passes = node.op == &IdentityOp() || node.op == &PlaceholderWithDefaultOp() ||
                      node.attributes.Has(kKeepsScalarsAttr);
  const bool is_logic = node.op->evaluate && node.inputs.size() == 2 &&
                        node.op->role == Role::kCompute && condition.rank() == 0;
  if (!passes && !is_logic && name != "Not") return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value input : node.inputs) {
    const std::optional<bool> operand = Settle(input, depth + 1);
    if (!operand) return std::nullopt;
    operands.emplace_back(*operand);
  }
  if (is_logic)
    return node.op->evaluate({{operands, node.attributes}, condition.type()}).item<bool>();
  return operands[0].item<bool>() == passes;
}

NeededNodes::NeededNodes(const Request& request)
    : KnownConditions(request),
      Dependencies(request.fetches, request.targets,
                   {.is_given = [this](Value value) { return IsFed(value); },
                    .chosen_branch = [this](const Node& branch) { return ChosenBranch(branch); },
                    .entered = request.region}) {
  const std::vector<const Node*> updates =
      autodiff::UpdatesOfRun(*this, [this](Value value) { return IsFed(value); });
  if (!updates.empty()) Add(updates);
}

std::vector<std::string> NeededNodes::ChainTo(const Node& node) const {
  std::vector<std::string> chain;
  for (const Node* link = &node; link != nullptr; link = UserOf(*link)) chain.push_back(link->name);
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace sluice
