#include "ops/reference.h"

#include "core/concurrency/interruption.h"
#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"
#include "ops/primitives/control.h"

namespace sluice {
namespace {

bool IsInFinishedRegion(const Node& node) {
  return node.region != nullptr && node.region->owner != nullptr;
}

}  // namespace

Tensor EvaluatePrimitive(const Node& node, std::span<const Tensor> inputs) {
  return node.op->evaluate(
      {{inputs, node.attributes}, node.types.empty() ? TensorType() : node.types[0]});
}

std::vector<Tensor> ReferenceEvaluator::Evaluate(const std::vector<Value>& values,
                                                 const std::vector<const Node*>& effects) {
  Run(values, effects);
  std::vector<Tensor> tensors;
  for (const Value value : values) tensors.push_back(Get(value));
  return tensors;
}

void ReferenceEvaluator::Run(const std::vector<Value>& values,
                             const std::vector<const Node*>& effects) {
  const Dependencies needed(values, effects,
                            {.is_given = [&](Value value) { return IsKnown(value); }});
  tapes_.clear();
  for (const Node* node : needed.nodes()) {
    if (node->op == &primitive::RecallOp())
      tapes_[node->inputs[0].node()->region][KeyOf(node->inputs[0])];
  }
  RunRegion(nullptr, needed);
}

// What is in a finished region differs from one iteration to the next.
bool ReferenceEvaluator::IsKnown(Value value) const {
  return !IsInFinishedRegion(*value.node()) && results_.contains(KeyOf(value));
}

void ReferenceEvaluator::RunRegion(const Region* region, const Dependencies& needed) {
  for (const Node* node : needed.NodesIn(region)) RunNode(*node, needed);
}

void ReferenceEvaluator::RunNode(const Node& node, const Dependencies& needed) {
  const Role role = node.op->role;
  if (role == Role::kBranch) return RunBranch(node, needed);
  if (role == Role::kLoop) return RunLoop(node, needed);
  if (role == Role::kReroute) return Set({&node, 0}, Get(node.inputs[0]));
  if (role == Role::kArgument && IsInFinishedRegion(node)) return;
  if (role == Role::kArgument || node.op == &PlaceholderOp()) return Set({&node, 0}, input_(node));
  if (node.op != &primitive::RecallOp()) return RunPrimitive(node);
  const std::vector<Tensor>& tape =
      tapes_.at(node.inputs[0].node()->region).at(KeyOf(node.inputs[0]));
  Set({&node, 0}, tape.at(Get(node.inputs[2]).item<int64_t>()));
}

void ReferenceEvaluator::RunBranch(const Node& branch, const Dependencies& needed) {
  const Region* chosen = branch.regions[ChosenBranch(Get(branch.inputs[0]), branch.regions.size())];
  RunRegion(chosen, needed);
  for (int i = 0; i < std::ssize(branch.types); ++i) {
    if (needed.Contains({&branch, i})) Set({&branch, i}, Get(chosen->results[i]));
  }
}

void ReferenceEvaluator::RunLoop(const Node& loop, const Dependencies& needed) {
  const Region* body = loop.regions[0];
  std::vector<int> live;
  for (int i = 0; i < std::ssize(loop.types); ++i) {
    if (needed.Contains(body->arguments[i])) live.push_back(i);
  }
  std::map<ValueKey, std::vector<Tensor>>& tapes = tapes_[body];
  for (auto& [value, tape] : tapes) tape.clear();

  for (const int i : live) Set({&loop, i}, Get(loop.inputs[i]));
  for (bool again = Get(loop.inputs.back()).item<bool>(); again;
       again = Get(body->condition).item<bool>()) {
    Interruption::Check();
    for (const int i : live) Set(body->arguments[i], Get({&loop, i}));
    RunRegion(body, needed);
    for (auto& [value, tape] : tapes) tape.push_back(results_.at(value));
    for (const int i : live) Set({&loop, i}, Get(body->results[i]));
  }
}

void ReferenceEvaluator::RunPrimitive(const Node& node) {
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value input : node.inputs) inputs.push_back(Get(input));
  Tensor result;
  try {
    result = compute_(node, inputs);
  } catch (const Error& error) {
    throw Error(Blame(node, error.diagnostics().front()));
  }
  if (!node.types.empty()) {
    Set({&node, 0}, std::move(result));
  } else if (result.dtype() == kU8 && print_) {
    print_({reinterpret_cast<const char*>(result.bytes().data()), result.bytes().size()});
  }
}

}  // namespace sluice
