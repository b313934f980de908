// The edges of a GraphDef, whose nodes name their inputs and may come in any order.

#pragma once

#include <vector>

#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// The most outputs that a node may have.
inline constexpr int kMaxOutputs = 1 << 16;

struct Link {
  // Of an input that names no node, or that closes a cycle.
  static constexpr int kBroken = -1;

  int node = kBroken;  // A position in `GraphRecord::nodes`.
  int output = 0;
};

struct NodeLinks {
  std::vector<Link> inputs;
  std::vector<Link> controls;
  Link back_edge;  // The `NextIteration` that a `Merge` reads. Among its inputs, that is broken.
};

struct Links {
  std::vector<NodeLinks> of_node;
  std::vector<int> order;  // Each node comes after those that it links to.
};

// A node gets a defect for a link that is broken. Throws `Error` unless the nodes have distinct
// names.
Links LinkNodes(GraphRecord& graph);

// Orders the nodes again, after links were added.
void SortNodes(GraphRecord& graph, Links& links);

}  // namespace sluice::tensorflow
