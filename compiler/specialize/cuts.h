// A run whose shapes depend on data is cut into segments. Each is a request of its own, with what
// the earlier ones computed as feeds, so it is compiled once for all their sizes.

#pragma once

#include <optional>
#include <vector>

#include "compiler/check/pruning.h"
#include "compiler/check/request.h"

namespace sluice {

struct Cut {
  // What is computed first, and then fed to the rest of the request.
  std::vector<Value> values;
  // Whether they come from the very ops that need data to know their shapes. Those run eagerly.
  bool is_eager = false;
  // Whether each op that needs data has one operand that varies, as `Unique` has, or no float does.
  // Such an op costs little when it runs eagerly, unlike one that data only configures.
  bool is_cheap = false;
  // If they come from a `While` alone, the host can drive it: that loop, and the positions of the
  // values that it has to carry.
  const Node* loop = nullptr;
  std::vector<int> carried;
  // The positions of the feeds that each part needs.
  std::vector<size_t> first_feeds;
  std::vector<size_t> later_feeds;
  // If the values come from several ops that need data, those of each, in order. Alone, an op has
  // programs for few counts, where together they would need one for each combination.
  struct Op {
    std::vector<Value> values;
    std::vector<size_t> feeds;
  };
  std::vector<Op> ops;
};

// For a request that `NeedsData`. Nothing if it cannot be cut: it takes gradients, writes, prints
// or has errors, or would have to pass on a value that is no tensor.
std::optional<Cut> FindCut(const Request& request, const NeededNodes& needed);

}  // namespace sluice
