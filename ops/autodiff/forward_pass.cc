#include "ops/autodiff/forward_pass.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ops/autodiff/region_copier.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

namespace sluice::autodiff {
namespace {

// The floats from outside a node whose tangents reach its results, each once.
std::vector<Value> OperandsOf(const Node& node) {
  if (node.op == &primitive::RecallOp()) return OperandsOf(*node.inputs[0].node()->region->owner);
  std::vector<Value> operands;
  std::unordered_set<ValueKey> seen;
  const auto consider = [&](Value value) {
    if (IsFloat(value.dtype()) && IsWithin(node.region, value.node()->region) &&
        seen.insert(KeyOf(value)).second)
      operands.push_back(value);
  };
  const bool is_reroute = node.op->role == Role::kReroute;
  std::ranges::for_each(std::span(node.inputs).subspan(is_reroute ? 1 : 0), consider);
  if (is_reroute) return operands;
  for (const Region* region : node.regions) {
    std::ranges::for_each(region->results, consider);
    for (const Node* inner : region->nodes) std::ranges::for_each(OperandsOf(*inner), consider);
  }
  return operands;
}

class ForwardPass {
 public:
  explicit ForwardPass(NodeStore& store) : store_(store) {}

  void Add(Value value, Value tangent) {
    const auto [entry, is_new] = tangents_.try_emplace(KeyOf(value), tangent);
    if (!is_new) entry->second += tangent;
  }

  // Builds whatever that takes, in the current region.
  Value TangentOf(Value value) {
    std::map<int64_t, const Node*> nodes;
    for (std::vector pending = {value}; !pending.empty();) {
      const Node* node = pending.back().node();
      pending.pop_back();
      if (!visited_.insert(node).second) continue;
      nodes.emplace(node->id, node);
      std::ranges::copy(OperandsOf(*node), std::back_inserter(pending));
    }
    for (const auto& [id, node] : nodes) Differentiate(*node);
    const auto entry = tangents_.find(KeyOf(value));
    return entry != tangents_.end() ? entry->second : primitive::Filled(value, 0);
  }

 private:
  void Differentiate(const Node& node) {
    std::vector<Value> moving = OperandsOf(node);
    std::erase_if(moving, [&](Value value) { return !tangents_.contains(KeyOf(value)); });
    if (moving.empty()) return;
    if (node.op == &primitive::RecallOp())
      Fail("no-gradient", "a gradient that passes through a loop cannot be differentiated again");
    if (node.op->role == Role::kBranch) return DifferentiateBranch(node);
    if (node.op->role == Role::kLoop) return DifferentiateLoop(node);
    const Value result(&node, 0);
    const Value probe = primitive::Reroute(primitive::Filled(result, 1), {});
    const std::vector<Value> gradients = Backpropagate(store_, {{result, probe}}, moving, node.id);
    std::vector<Seed> seeds;
    for (size_t i = 0; i < moving.size(); ++i)
      seeds.push_back({gradients[i], tangents_.at(KeyOf(moving[i]))});
    Add(result, Backpropagate(store_, seeds, {probe}, probe.node()->id)[0]);
  }

  static std::vector<int> FloatOutputsOf(const Node& node) {
    std::vector<int> outputs;
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (IsFloat(node.types[i].dtype)) outputs.push_back(i);
    }
    return outputs;
  }

  void DifferentiateBranch(const Node& branch) {
    const std::vector<int> outputs = FloatOutputsOf(branch);
    std::vector<Region*> regions;
    for (const Region* region : branch.regions) {
      regions.push_back(&primitive::BuildRegion(store_, [&] {
        RegionCopier copier(store_);
        copier.CopyNodes(*region, /*with_effects=*/false);
        std::vector<Value> tangents;
        for (const int i : outputs)
          tangents.push_back(TangentOf(copier.CopyOf(region->results[i])));
        return tangents;
      }));
    }
    const std::vector<Value> tangents = primitive::Branch(branch.inputs[0], regions);
    for (size_t i = 0; i < outputs.size(); ++i) Add({&branch, outputs[i]}, tangents[i]);
  }

  void DifferentiateLoop(const Node& loop) {
    const Region& body = *loop.regions[0];
    std::map<int, Value> tangents;
    for (const int i : FloatOutputsOf(loop)) tangents[i] = TangentOf(loop.inputs[i]);
    primitive::LoopBuilder again(loop.inputs.back());
    RegionCopier copier(store_);
    copier.SetCopy(body.arguments[0], again.iteration());
    for (size_t i = 1; i < body.arguments.size(); ++i)
      copier.SetCopy(body.arguments[i], again.Carry(loop.inputs[i]));
    for (auto& [i, tangent] : tangents) {
      tangent = again.Carry(tangent);
      Add(copier.CopyOf(body.arguments[i]), tangent);
    }
    copier.CopyNodes(body, /*with_effects=*/false);
    for (size_t i = 1; i < body.arguments.size(); ++i)
      again.SetSuccessor(copier.CopyOf(body.arguments[i]), copier.CopyOf(body.results[i]));
    for (const auto& [i, tangent] : tangents)
      again.SetSuccessor(tangent, TangentOf(copier.CopyOf(body.results[i])));
    again.Finish(copier.CopyOf(body.condition));
    for (const auto& [i, tangent] : tangents) Add({&loop, i}, again.ResultOf(tangent));
  }

  NodeStore& store_;
  std::unordered_map<ValueKey, Value> tangents_;
  std::unordered_set<const Node*> visited_;
};

}  // namespace

Value PushForward(NodeStore& store, const std::vector<Seed>& seeds, Value y) {
  ForwardPass pass(store);
  for (const Seed& seed : seeds) pass.Add(seed.value, seed.gradient);
  return pass.TangentOf(y);
}

}  // namespace sluice::autodiff
