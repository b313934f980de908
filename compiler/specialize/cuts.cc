#include "compiler/specialize/cuts.h"

#include <algorithm>

#include "compiler/specialize/specializer.h"
#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"
#include "frontend/hidden_variables.h"
#include "ops/gradients.h"

namespace sluice {
namespace {

// Each cut is a level of recursion. What lies beyond the last runs eagerly.
constexpr int kMaxCuts = 128;

// A segment may be run again, and a later one may fail, so only a random op's count may change.
bool AllowsCuts(const Node* node) {
  const Role role = node->op->role;
  if (role == Role::kWrite && !IsRandomState(VariableOf(*node))) return false;
  return role != Role::kEffect && role != Role::kHost && node->control_inputs.empty() &&
         node->op != &internal::GradientsOp();
}

const Node* OutermostOf(const Node* node) {
  while (node->region != nullptr && node->region->owner != nullptr) node = node->region->owner;
  return node;
}

class CutFinder {
 public:
  CutFinder(const Request& request, const NeededNodes& needed)
      : request_(request), needed_(needed), progress_(Specializer(request, needed).Explore()) {
    for (const Node* node : needed.NodesIn(nullptr)) {
      const auto is_weight = [&](Value x) {
        return !needed.IsFed(x) && weights_.contains(x.node());
      };
      if (node->op->role == Role::kVariable ||
          (node->op->role != Role::kWrite && node->regions.empty() &&
           std::ranges::all_of(node->inputs, is_weight)))
        weights_.insert(node);
      if (!std::ranges::all_of(Outputs(*node), [&](Value x) { return IsExpanded(x); }))
        waiting_.insert(node);
    }
  }

  std::optional<Cut> Find() {
    if (progress_.has_errors) return std::nullopt;
    Cut cut = {.values = PassedValues()};
    cut.is_eager = cut.values.empty();
    if (cut.is_eager) cut.values = ResultsOfBlockedNodes();
    if (cut.values.empty() ||
        !std::ranges::all_of(cut.values, [&](Value x) { return IsTensor(x); }))
      return std::nullopt;
    cut.is_cheap = std::ranges::all_of(progress_.blocked, [&](const Node* node) {
      return node->region == nullptr && node->regions.empty() &&
             std::ranges::count_if(node->inputs, [&](Value x) { return Varies(x); }) == 1;
    });
    const Node& first = *cut.values[0].node();
    if (cut.is_eager && first.op == &WhileOp() && !first.has_effect) {
      cut.loop = &first;
      for (int i = 0; std::cmp_less(i, CarriedCount(first)); ++i) {
        if (needed_.Contains(first.regions[0]->arguments[i])) cut.carried.push_back(i);
      }
    }
    cut.first_feeds = FeedsNeededBy(cut.values, {});
    cut.later_feeds = FeedsNeededBy(request_.fetches, cut.values);
    return cut;
  }

 private:
  bool IsExpanded(Value value) const { return progress_.expansions.contains(KeyOf(value)); }
  bool Varies(Value value) const {
    const auto entry = progress_.expansions.find(KeyOf(value));
    return needed_.IsFed(value) || entry == progress_.expansions.end() ||
           (!entry->second.is_static && !weights_.contains(value.node()));
  }
  bool IsTensor(Value value) const {
    const auto entry = progress_.expansions.find(KeyOf(value));
    return entry != progress_.expansions.end() ? entry->second.is_tensor
                                               : value.dtype() != DType::kUnknown;
  }

  std::vector<Value> Outputs(const Node& node) const {
    std::vector<Value> outputs;
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (needed_.Contains(Value(&node, i))) outputs.emplace_back(&node, i);
    }
    return outputs;
  }

  std::vector<Value> UsedByWaitingNodes() const {
    std::vector<Value> used = request_.fetches;
    for (const Node* node : needed_.nodes()) {
      if (!waiting_.contains(OutermostOf(node))) continue;
      std::ranges::copy(node->inputs, std::back_inserter(used));
      for (const Region* region : node->regions) {
        std::ranges::copy(region->results, std::back_inserter(used));
        if (region->condition.node() != nullptr) used.push_back(region->condition);
      }
    }
    return used;
  }

  // What comes from weights or from shapes alone is not passed on, but made again, so that the
  // later segments can fold it, or follow it symbolically.
  std::vector<Value> PassedValues() const {
    std::vector<Value> passed;
    std::vector<Value> used = UsedByWaitingNodes();
    HashSet<ValueKey> seen;
    for (size_t i = 0; i < used.size(); ++i) {
      const Value value = used[i];
      const Node* node = value.node();
      if (node->region != nullptr || !needed_.Contains(value) || waiting_.contains(node) ||
          weights_.contains(node) || !seen.insert(KeyOf(value)).second)
        continue;
      if (node->regions.empty() && progress_.expansions.at(KeyOf(value)).is_static) {
        std::ranges::copy(node->inputs, std::back_inserter(used));
      } else {
        passed.push_back(value);
      }
    }
    return passed;
  }

  // A branch or a loop goes alone, and only if it is first: it may be waiting for another.
  std::vector<Value> ResultsOfBlockedNodes() const {
    std::vector<Value> results;
    for (const Node* node : needed_.NodesIn(nullptr)) {
      if (!waiting_.contains(node)) continue;
      if (results.empty() && !node->regions.empty()) return Outputs(*node);
      if (results.empty() || (node->regions.empty() && progress_.blocked.contains(node)))
        std::ranges::copy(Outputs(*node), std::back_inserter(results));
    }
    return results;
  }

  std::vector<size_t> FeedsNeededBy(const std::vector<Value>& fetches,
                                    const std::vector<Value>& passed) const {
    HashSet<ValueKey> stops;
    for (const Value value : passed) stops.insert(KeyOf(value));
    HashSet<ValueKey> reached;
    const auto is_given = [&](Value value) {
      reached.insert(KeyOf(value));
      return needed_.IsFed(value) || stops.contains(KeyOf(value));
    };
    const Dependencies walk(fetches, {}, {.is_given = is_given});
    std::vector<size_t> positions;
    for (size_t i = 0; i < request_.feeds.size(); ++i) {
      if (reached.contains(KeyOf(request_.feeds[i].value))) positions.push_back(i);
    }
    return positions;
  }

  const Request& request_;
  const NeededNodes& needed_;
  Specializer::Progress progress_;
  HashSet<const Node*> weights_;  // Those that depend on constants and variables alone.
  HashSet<const Node*> waiting_;  // Those at the top level that could not be expanded.
};

}  // namespace

std::optional<Cut> FindCut(const Request& request, const NeededNodes& needed) {
  if (request.cuts >= kMaxCuts || request.region != nullptr || !request.targets.empty() ||
      !std::ranges::all_of(needed.nodes(), AllowsCuts))
    return std::nullopt;
  return CutFinder(request, needed).Find();
}

}  // namespace sluice
