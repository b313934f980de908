#include "compiler/specialize/cuts.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/specialize/specializer.h"
#include "frontend/control_ops.h"
#include "frontend/hidden_variables.h"
#include "ops/autodiff/gradient_ops.h"

namespace sluice {
namespace {

// Each cut is a level of recursion. What lies beyond the last runs eagerly.
constexpr int kMaxCuts = 128;

// A segment may be run again, and a later one may fail, so only a random op's count may change.
bool AllowsCuts(const Node* node) {
  const Role role = node->op->role;
  if (role == Role::kWrite && !IsRandomState(VariableOf(*node))) return false;
  return role != Role::kHost && !node->op->is_observable &&
         internal::SourcesOfDerivative(*node).empty();
}

const Node* OutermostOf(const Node* node) {
  while (node->region != nullptr && node->region->owner != nullptr) node = node->region->owner;
  return node;
}

class CutFinder {
 public:
  CutFinder(const Request& request, const NeededNodes& needed)
      : request_(request), needed_(needed), progress_(Specializer(request, needed).Explore()) {
    for (const Node* node : needed.nodes()) {
      if (node->region == nullptr && IsWeight(*node)) weights_.insert(node);
      if (Waits(*node)) waiting_.insert(OutermostOf(node));
      awaited_.insert(node->control_inputs.begin(), node->control_inputs.end());
    }
  }

  std::optional<Cut> Find() {
    if (progress_.has_errors) return std::nullopt;
    Cut cut = {.values = PassedValues()};
    cut.is_eager = cut.values.empty();
    if (cut.is_eager) cut.values = waiting_.empty() ? FetchedStrings() : ResultsOfBlockedNodes();
    const bool gives_lists = !std::ranges::all_of(cut.values, [&](Value x) { return IsTensor(x); });
    if (cut.is_eager && gives_lists) cut.values = TensorsMadeFrom(cut.values);
    if (cut.values.empty() ||
        !std::ranges::all_of(cut.values, [&](Value x) { return IsTensor(x); }))
      return std::nullopt;
    cut.is_cheap = std::ranges::all_of(progress_.blocked, [&](const Node* node) {
      std::vector<Value> varying = node->inputs;
      std::erase_if(varying, [&](Value x) { return !Varies(x); });
      return node->region == nullptr && node->regions.empty() && !varying.empty() &&
             (varying.size() == 1 || std::ranges::none_of(varying, IsFloat, &Value::dtype));
    });
    const Node& first = *cut.values[0].node();
    if (cut.is_eager && !gives_lists && first.op == &WhileOp() && !first.has_effect &&
        waiting_.contains(&first)) {
      cut.loop = &first;
      for (int i = 0; std::cmp_less(i, CarriedCount(first)); ++i) {
        if (needed_.Contains(first.regions[0]->arguments[i])) cut.carried.push_back(i);
      }
    }
    if (cut.is_eager && !gives_lists) cut.ops = OpsOf(cut.values);
    cut.first_feeds = FeedsNeededBy(cut.values, {});
    cut.later_feeds = FeedsNeededBy(request_.fetches, cut.values);
    return cut;
  }

 private:
  bool IsExpanded(Value value) const { return progress_.expansions.contains(KeyOf(value)); }
  bool IsWeight(const Node& node) const {
    const auto is_weight = [&](Value x) {
      return !needed_.IsFed(x) && weights_.contains(x.node());
    };
    return node.op->role == Role::kVariable ||
           (node.op->role != Role::kWrite && node.regions.empty() && node.control_inputs.empty() &&
            std::ranges::all_of(node.inputs, is_weight));
  }
  bool Waits(const Node& node) const {
    const auto is_waiting = [&](const Node* other) { return waiting_.contains(other); };
    const auto is_late = [&](Value x) { return needed_.Contains(x) && is_waiting(x.node()); };
    return progress_.blocked.contains(&node) || std::ranges::any_of(node.inputs, is_late) ||
           std::ranges::any_of(node.control_inputs, is_waiting) ||
           (node.region == nullptr &&
            !std::ranges::all_of(Outputs(node), [&](Value x) { return IsExpanded(x); }));
  }
  bool Varies(Value value) const {
    const auto entry = progress_.expansions.find(KeyOf(value));
    return needed_.IsFed(value) || entry == progress_.expansions.end() ||
           (!entry->second.is_static && !weights_.contains(value.node()));
  }
  bool IsTensor(Value value) const {
    while (!IsExpanded(value) && value.node()->op == &WhileOp() && !value.node()->defect)
      value = value.node()->inputs[value.index()];
    const auto entry = progress_.expansions.find(KeyOf(value));
    if (entry != progress_.expansions.end()) return entry->second.is_tensor;
    const Dims lists = value.node()->attributes.Get(kListOutputsAttr);
    return value.dtype() != DType::kUnknown && std::ranges::count(lists, value.index()) == 0;
  }

  // A node that is a control input runs again unless `all` its outputs are fed.
  std::vector<Value> Outputs(const Node& node, bool all = false) const {
    std::vector<Value> outputs;
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (needed_.Contains(Value(&node, i)) || (all && !needed_.IsFed({&node, i})))
        outputs.emplace_back(&node, i);
    }
    return outputs;
  }

  // What comes from weights or from shapes alone is not passed on, but made again, so that the
  // later segments can fold it, or follow it symbolically. A control input, which is a check, is
  // made again too, and so is a list, which cannot be passed.
  std::vector<Value> PassedValues() const {
    std::vector<const Node*> later;
    std::unordered_set<const Node*> known;
    const auto run_later = [&](const Node* node) {
      if (known.insert(node).second) later.push_back(node);
    };
    std::vector<Value> passed;
    std::unordered_set<ValueKey> seen;
    const auto use = [&](Value value) {
      const Node* node = value.node();
      if (node == nullptr || node->region != nullptr || !needed_.Contains(value) ||
          waiting_.contains(node) || weights_.contains(node) || !seen.insert(KeyOf(value)).second)
        return;
      // Strings that could be expanded are a feed or a constant, under another name.
      if (value.dtype() == kString || (node->regions.empty() && !IsTensor(value)) ||
          (node->regions.empty() && progress_.expansions.at(KeyOf(value)).is_static))
        return run_later(node);
      passed.push_back(value);
    };
    std::ranges::for_each(request_.fetches, use);
    for (const Node* node : needed_.NodesIn(nullptr)) {
      if (waiting_.contains(node)) run_later(node);
    }
    for (size_t done = 0; done < later.size();) {
      const Node& node = *later[done++];
      if (node.op->role == Role::kVariable) continue;
      std::ranges::for_each(node.inputs, use);
      std::ranges::for_each(node.control_inputs, run_later);
      for (const Region* region : node.regions) {
        std::ranges::for_each(needed_.NodesIn(region), run_later);
        std::ranges::for_each(region->results, use);
        use(region->condition);
      }
    }
    return passed;
  }

  // Compiled code cannot even hand them on.
  std::vector<Value> FetchedStrings() const {
    std::vector<Value> strings;
    std::unordered_set<ValueKey> seen;
    std::ranges::copy_if(request_.fetches, std::back_inserter(strings), [&](Value fetch) {
      return fetch.dtype() == kString && !needed_.IsFed(fetch) && seen.insert(KeyOf(fetch)).second;
    });
    return strings;
  }

  // A branch or a loop goes alone, and only if it is first: it may be waiting for another.
  std::vector<Value> ResultsOfBlockedNodes() const {
    std::vector<Value> results;
    for (const Node* node : needed_.NodesIn(nullptr)) {
      if (!waiting_.contains(node)) continue;
      if (results.empty() && !node->regions.empty()) return Outputs(*node);
      if (results.empty() || (node->regions.empty() && progress_.blocked.contains(node)))
        std::ranges::copy(Outputs(*node, awaited_.contains(node)), std::back_inserter(results));
    }
    return results;
  }

  std::vector<Cut::Op> OpsOf(const std::vector<Value>& values) const {
    std::vector<Cut::Op> ops;
    for (const Value value : values) {
      if (ops.empty() || ops.back().values[0].node() != value.node()) ops.emplace_back();
      ops.back().values.push_back(value);
    }
    if (ops.size() == 1 || waiting_.empty()) return {};
    for (Cut::Op& op : ops) op.feeds = FeedsNeededBy(op.values, {});
    return ops;
  }

  // In place of each list among them, the outputs of the nodes that take it.
  std::vector<Value> TensorsMadeFrom(const std::vector<Value>& values) const {
    std::vector<Value> tensors;
    std::unordered_set<ValueKey> lists;
    std::unordered_set<const Node*> taken;
    const auto add = [&](Value value) {
      taken.insert(value.node());
      IsTensor(value) ? tensors.push_back(value) : void(lists.insert(KeyOf(value)));
    };
    std::ranges::for_each(values, add);
    for (const Node* node : needed_.NodesIn(nullptr)) {
      if (!taken.contains(node) &&
          std::ranges::any_of(node->inputs, [&](Value x) { return lists.contains(KeyOf(x)); }))
        std::ranges::for_each(Outputs(*node), add);
    }
    return tensors;
  }

  std::vector<size_t> FeedsNeededBy(const std::vector<Value>& fetches,
                                    const std::vector<Value>& passed) const {
    std::unordered_set<ValueKey> stops;
    for (const Value value : passed) stops.insert(KeyOf(value));
    std::unordered_set<ValueKey> reached;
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
  std::unordered_set<const Node*> weights_;  // Those that depend on constants and variables alone.
  std::unordered_set<const Node*> waiting_;  // Those at the top level that could not be expanded.
  std::unordered_set<const Node*> awaited_;  // The control inputs.
};

}  // namespace

std::optional<Cut> FindCut(const Request& request, const NeededNodes& needed) {
  if (request.cuts >= kMaxCuts || request.region != nullptr || !request.targets.empty() ||
      !std::ranges::all_of(needed.nodes(), AllowsCuts))
    return std::nullopt;
  return CutFinder(request, needed).Find();
}

}  // namespace sluice
