// Describes a layer by its place in the graph's dataflow. No description depends on the names of
// layers, on the order in which they were made, or on the source, so they can be compared between
// two programs. They are hashes that checkpoints hold: a change to how one is computed makes the
// stored ones match nothing.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/node_store.h"

namespace sluice::train {

// The same in every process and on every machine, unlike `absl::Hash`.
uint64_t StableHash(std::string_view text, uint64_t seed = 0);

struct LayerNodes {
  const Node* weight;  // Its first variable, which stands for all.
  std::string scope;   // Of its own nodes, with the slash; empty for a variable outside any layer.
  uint64_t family;     // Of its name, but for the numbers that the graph gave out.
  uint64_t types;      // Of its weights.
};

struct LayerFlow {
  uint64_t depth = 0;       // How many layers of its family and types its input has passed through.
  uint64_t previous = 0;    // The types and the depth of the last layer before it.
  uint64_t sources = 0;     // A bit for each placeholder or feature that its input comes from.
  uint64_t upstream = 0;    // All the ops from those to the layer.
  uint64_t downstream = 0;  // All the ops after it.
  // The paths to the nearest of those, sorted. A graph for inference shares only some with one for
  // training.
  std::vector<uint64_t> uses;

  bool operator==(const LayerFlow&) const = default;
};

// One for each of `layers`, in time linear in the size of the graph.
std::vector<LayerFlow> FlowsOf(const NodeStore& store, const std::vector<LayerNodes>& layers);

}  // namespace sluice::train
