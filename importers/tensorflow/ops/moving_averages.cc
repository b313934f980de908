// Warns of a training step that leaves out the moving averages of its own batch norms. TensorFlow
// keeps their updates in a collection, which nothing runs unless the program asks.

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "absl/strings/str_join.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"

namespace sluice::tensorflow {
namespace {

constexpr size_t kMaxFormulaSize = 64;
constexpr size_t kMaxShown = 4;

// What `average -= (average - statistic) * decay` is made of.
constexpr auto kFormulaOps = std::to_array<std::string_view>(
    {"tf.Add", "tf.AddV2", "tf.Branch", "tf.Cast", "tf.Identity", "tf.IdentityN", "tf.Mul",
     "tf.RealDiv", "tf.Reshape", "tf.Squeeze", "tf.StopGradient", "tf.Sub"});

using ValueSet = std::unordered_set<ValueKey>;

// The means and variances that the run takes of its batch: fused, or as `tf.nn.moments` does.
ValueSet BatchStatistics(const Dependencies& needed) {
  ValueSet statistics;
  for (const Node* node : needed.nodes()) {
    if (node->op->name.starts_with("tf.FusedBatchNorm") &&
        node->op->name.find("Grad") == std::string::npos &&
        node->attributes.GetOr("is_training", true)) {
      statistics.insert({{node, 1}, {node, 2}});
    }
    if (node->op->name != "tf.Mean" || node->inputs.empty()) continue;
    const Node& squares = *node->inputs[0].node();
    if (squares.op->name != "tf.SquaredDifference" || squares.inputs.size() < 2) continue;
    const Node* mean = squares.inputs[1].node();
    if (mean->op->name == "tf.StopGradient" && !mean->inputs.empty()) mean = mean->inputs[0].node();
    if (mean->op->name == "tf.Mean") statistics.insert({{node, 0}, {mean, 0}});
  }
  return statistics;
}

bool Averages(const Node& write, const ValueSet& statistics) {
  if (!write.op->name.starts_with("tf.Assign")) return false;
  std::vector<Value> formula(write.inputs.begin() + 1, write.inputs.end());
  for (size_t i = 0; i < formula.size() && i < kMaxFormulaSize; ++i) {
    if (statistics.contains(KeyOf(formula[i]))) return true;
    if (std::ranges::count(kFormulaOps, formula[i].node()->op->name) > 0)
      std::ranges::copy(SourcesOf(formula[i]), std::back_inserter(formula));
  }
  return false;
}

std::string_view ScopeOf(const Node& node) {
  return std::string_view(node.name).substr(0, node.name.rfind('/') + 1);
}

// A step may pass through a layer that it does not train, as a discriminator's does through the
// generator. The layer is its own if it trains something beside the average.
bool IsInTrainedLayer(const Node& average, const std::set<const Node*>& written) {
  const auto has_scope = [](const Node* variable) { return !ScopeOf(*variable).empty(); };
  return !has_scope(&average) || std::ranges::any_of(written, [&](const Node* variable) {
    return has_scope(variable) && average.name.starts_with(ScopeOf(*variable));
  });
}

// What to run for a write that may be inside a branch.
const Node* Outermost(const Node* node) {
  while (node->region != nullptr && node->region->owner != nullptr) node = node->region->owner;
  return node;
}

std::vector<Diagnostic> FindMissingUpdates(const Dependencies& needed) {
  std::set<const Node*> written;  // By the model's own ops: a random op's count is Sluice's.
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite && node->op->name.starts_with("tf."))
      written.insert(node->inputs[0].node());
  }
  const ValueSet statistics = written.empty() ? ValueSet() : BatchStatistics(needed);
  if (statistics.empty()) return {};

  Diagnostic warning = {.code = "missing-update"};
  std::set<const Node*> stale;
  std::vector<std::string> targets;
  for (const Node* node : needed.nodes().front()->store->nodes()) {
    if (node->op->role != Role::kWrite || node->defect) continue;
    const Node* average = node->inputs[0].node();
    if (written.contains(average) || !Averages(*node, statistics) ||
        !IsInTrainedLayer(*average, written) || !stale.insert(average).second)
      continue;
    targets.push_back(Outermost(node)->name);
    if (stale.size() <= kMaxShown)
      warning.subjects.push_back(SubjectOf(*node, "would update `" + average->name + "`"));
  }
  if (stale.empty()) return {};
  warning.message =
      absl::StrFormat("the training step leaves out the updates of %s of its batch norms",
                      CountOf(std::ssize(stale), "moving average"));
  warning.notes = {
      "inference will use the averages as they are now, however long the model trains"};
  warning.help = "add these targets: `" + absl::StrJoin(targets, "`, `") + "`";
  return {warning};
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindMissingUpdates);

}  // namespace
}  // namespace sluice::tensorflow
