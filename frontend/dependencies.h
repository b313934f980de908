// What a value is made from, through branches and loops, in a recorded or a specialised graph.

#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "frontend/node.h"

namespace sluice {

// The values whose data goes straight into `value`. Those of a branch's output are that result of
// each region; those of a carried value are its initial value and its successor.
std::vector<Value> SourcesOf(Value value);

// All that has to run for some values and nodes. Branches and loops are needed output by output.
class Dependencies {
 public:
  struct Rules {
    // Whether a value is given, so that the walk stops at it.
    std::function<bool(Value)> is_given;
    // The only region of a branching node that can run, if that is known.
    std::function<std::optional<size_t>(const Node&)> chosen_branch;
    // A region that is run by itself, with its arguments given. It counts as the top level.
    const Region* entered;
  };

  Dependencies(const std::vector<Value>& values, const std::vector<const Node*>& nodes,
               Rules rules = {});

  // Needs these too.
  void Add(const std::vector<const Node*>& nodes);

  bool Contains(Value value) const { return values_.contains(KeyOf(value)); }
  bool Contains(const Node& node) const { return needed_by_.contains(&node); }

  // In order of definition.
  const std::vector<const Node*>& nodes() const { return nodes_; }
  // Those of them that are directly in a region. Null gives those at the top level, and those in
  // regions that are still being built.
  const std::vector<const Node*>& NodesIn(const Region* region) const;

  // The next node on a shortest path up to one that was asked for; null for such a node.
  const Node* UserOf(const Node& node) const { return needed_by_.at(&node); }

 private:
  void Need(Value value, const Node* user);
  void Need(const Node& node, const Node* user);
  void Follow(Value value);
  void Follow(const Node& node);
  bool IsOutermost(const Node& node) const;
  bool IsRuledOut(const Region* region) const;

  Rules rules_;
  struct Visit {
    const Node* node;
    std::optional<int> output;
  };
  std::vector<Visit> queue_;
  std::unordered_set<ValueKey> values_;
  std::unordered_map<const Node*, const Node*> needed_by_;
  std::vector<const Node*> nodes_;
  std::unordered_map<const Region*, std::vector<const Node*>> by_region_;
};

}  // namespace sluice
