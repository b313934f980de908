#include "ops/autodiff/layer_updates.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"
#include "ops/autodiff/gradient_ops.h"

namespace sluice::autodiff {
namespace {

constexpr Attr<std::vector<std::string>> kWeightsAttr("weights", Presence::kDefaulted);
constexpr Attr<std::vector<std::string>> kWritesAttr("writes", Presence::kDefaulted);

using Names = std::vector<std::string>;
using Nodes = std::vector<const Node*>;
using NodeSet = std::unordered_set<const Node*>;

// The note holds names, which are no dependencies and can be saved.
const OpDef& kWithUpdates = RegisterComposite(
    "WithUpdates", {kWeightsAttr, kWritesAttr}, [](const Inference& op) { return op[0]; },
    [](const Expansion& op) { return op[0]; });

bool IsNote(const Node* node) { return node->op == &kWithUpdates && !node->defect; }

bool IsWrite(const Node* node) { return node->op->role == Role::kWrite && !node->defect; }

// A note from a file may name anything.
Nodes NamedBy(const Node& note, const Attr<Names>& key, Role role) {
  Nodes nodes;
  for (const std::string& name : note.attributes.Get(key)) {
    const Node* node = note.store->Find(name);
    if (node != nullptr && node->op->role == role && !node->defect) nodes.push_back(node);
  }
  return nodes;
}

Nodes WeightsOf(const Node& note) { return NamedBy(note, kWeightsAttr, Role::kVariable); }

// The writes of the notes among `behind` that concern one of `weights`.
Nodes UpdatesAmong(const Dependencies& behind, const NodeSet& weights) {
  const auto is_trained = [&](const Node* weight) { return weights.contains(weight); };
  Nodes updates;
  for (const Node* node : behind.nodes()) {
    if (IsNote(node) && std::ranges::any_of(WeightsOf(*node), is_trained))
      std::ranges::copy(NamedBy(*node, kWritesAttr, Role::kWrite), std::back_inserter(updates));
  }
  return updates;
}

NodeSet WeightsWithUpdates(const Dependencies& needed) {
  NodeSet weights;
  for (const Node* node : needed.nodes()) {
    if (!IsNote(node)) continue;
    for (const Node* weight : WeightsOf(*node)) weights.insert(weight);
  }
  return weights;
}

// The node that a source of a gradient only hands on.
const Node* OriginOf(Value source) {
  const Node* node = source.node();
  while (!node->defect && (node->op->role == Role::kRead || node->op == &IdentityOp()))
    node = node->inputs[0].node();
  return node;
}

// For each value that is differentiated, those of `weights` whose gradient `user` needs.
std::map<ValueKey, NodeSet> Differentiated(const Dependencies& user, const NodeSet& weights) {
  std::map<ValueKey, NodeSet> by_loss;
  for (const Node* node : user.nodes()) {
    if (node->op != &internal::GradientsOp() || node->defect) continue;
    for (int i = 1; i < std::ssize(node->inputs); ++i) {
      const Node* source = OriginOf(node->inputs[i]);
      if (weights.contains(source) && user.Contains(Value(node, i - 1)))
        by_loss[KeyOf(node->inputs[0])].insert(source);
    }
  }
  return by_loss;
}

// No run can tell what the host does with a gradient, and a run that only fetches changes nothing.
std::vector<Diagnostic> FindMissingUpdates(const Dependencies& needed) {
  const NodeSet weights = WeightsWithUpdates(needed);
  if (weights.empty()) return {};
  NodeSet differentiated;
  for (const auto& [loss, sources] : Differentiated(needed, weights))
    differentiated.insert(sources.begin(), sources.end());
  // The branch for the training phase, where an update is, may be ruled out.
  const auto could_run = [&](const Node* update) {
    return !needed.NodesIn(update->region).empty();
  };
  const Nodes updates = UpdatesAmong(needed, differentiated);
  const auto update = std::ranges::find_if(updates, could_run);
  const auto runs = [&](const Node* node) { return needed.Contains(*node); };
  if (update == updates.end() || std::ranges::any_of(updates, runs)) return {};
  const Node& average = *(*update)->inputs[0].node();
  return {{.code = "missing-update",
           .message = "the run computes gradients of batch norms' weights, but does not apply them",
           .subjects = {SubjectOf(average, "stays as it is")},
           .help = "if the host applies them, also run `UpdateMovingAverages(loss, variables)`"}};
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindMissingUpdates);

}  // namespace

Value WithUpdates(Value x, const std::vector<Variable>& weights, const std::vector<Value>& writes,
                  Location location) {
  Names weight_names;
  Names write_names;
  for (const Variable& weight : weights) weight_names.push_back(weight.name());
  for (const Value write : writes) write_names.push_back(write.name());
  return Apply(kWithUpdates, {x}, {{kWeightsAttr, weight_names}, {kWritesAttr, write_names}},
               location);
}

std::vector<Effect> UpdatesFor(Value loss, std::span<const Variable> variables) {
  NodeSet trained;
  for (const Variable& variable : variables) trained.insert(variable.node());
  std::vector<Effect> updates;
  for (const Node* write : UpdatesAmong(Dependencies({loss}, {}), trained))
    updates.emplace_back(Value(write, 0));
  return updates;
}

Nodes UpdatesOfRun(const Dependencies& needed, const std::function<bool(Value)>& is_fed) {
  NodeSet weights = WeightsWithUpdates(needed);
  Nodes writes;
  if (!weights.empty()) std::ranges::copy_if(needed.nodes(), std::back_inserter(writes), IsWrite);
  if (writes.empty()) return {};

  Nodes updates;
  const auto add_updates = [&](const Dependencies& behind, const NodeSet& trained) {
    std::ranges::copy(UpdatesAmong(behind, trained), std::back_inserter(updates));
  };
  const auto is_outside = [&](Value value) { return !needed.Contains(*value.node()); };
  // A gradient that reaches a write only through a scalar, such as a norm, is not applied by it.
  const auto is_scalar_or_outside = [&](Value value) {
    return is_outside(value) || (value.rank() == 0 && value.node()->regions.empty());
  };
  const Dependencies written({}, writes, {.is_given = is_scalar_or_outside});
  for (const auto& [loss, trained] : Differentiated(written, weights)) {
    add_updates(Dependencies({{loss.node, loss.index}}, {}, {.is_given = is_outside}), trained);
    for (const Node* weight : trained) weights.erase(weight);
  }

  Nodes plain_writes;
  NodeSet plainly_written;
  NodeSet written_by_user;
  for (const Node* write : writes) {
    const Node* variable = write->inputs[0].node();
    if (!IsChained(*write)) written_by_user.insert(variable);
    if (!weights.contains(variable)) continue;
    plain_writes.push_back(write);
    plainly_written.insert(variable);
  }
  add_updates(Dependencies({}, plain_writes, {.is_given = is_outside}), plainly_written);

  // The user has taken over an average that the run feeds or writes itself.
  std::erase_if(updates, [&](const Node* update) {
    const Value average = update->inputs[0];
    return needed.Contains(*update) || is_fed(average) || written_by_user.contains(average.node());
  });
  return updates;
}

}  // namespace sluice::autodiff
