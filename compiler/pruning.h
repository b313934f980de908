#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/request.h"

namespace sluice {

// The nodes that a request needs: those reached from its fetches and targets without passing a
// feed. This walk alone decides which feeds are required; no optimisation changes that.
class NeededNodes {
 public:
  explicit NeededNodes(const Request& request);

  // Each after its inputs.
  const std::vector<const Node*>& in_order() const { return nodes_; }

  // The names along a shortest path from a fetch or target down to `node`.
  std::vector<std::string> ChainTo(const Node& node) const;

 private:
  std::vector<const Node*> nodes_;
  absl::flat_hash_map<const Node*, const Node*> needed_by_;
};

}  // namespace sluice
