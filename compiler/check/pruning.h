#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/check/request.h"
#include "frontend/dependencies.h"

namespace sluice {

// Settles the conditions that follow from scalar bools which are fed, or constant by default.
class KnownConditions {
 public:
  explicit KnownConditions(const Request& request);

  bool IsFed(Value value) const { return feeds_.contains(KeyOf(value)); }
  std::optional<size_t> ChosenBranch(const Node& branch) const;
  // By position: the feeds that have been looked at.
  const std::map<size_t, Tensor>& assumed_feeds() const { return assumed_feeds_; }

 private:
  std::optional<bool> Settle(Value condition, int depth) const;

  const Request& request_;
  std::unordered_map<ValueKey, size_t> feeds_;
  mutable std::map<size_t, Tensor> assumed_feeds_;
};

// The nodes that a request needs: those reached from its fetches and targets without passing a
// feed or entering a branch that is ruled out, and the updates of the layers that they train. This
// walk alone decides which feeds are required; no optimisation changes that.
// NOLINTNEXTLINE(misc-multiple-inheritance): the walk needs the conditions to be built first.
class NeededNodes : public KnownConditions, public Dependencies {
 public:
  explicit NeededNodes(const Request& request);
  NeededNodes(const NeededNodes&) = delete;
  NeededNodes& operator=(const NeededNodes&) = delete;

  // The names along a shortest path from a fetch or target down to `node`.
  std::vector<std::string> ChainTo(const Node& node) const;
};

}  // namespace sluice
