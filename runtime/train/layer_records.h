// What a checkpoint notes of each layer, so that it can be recognised under another number. A
// variable that is in no layer counts as one. docs/checkpoints.md gives the format.

#pragma once

#include <string>
#include <vector>

#include "core/io/checkpoint_file.h"
#include "frontend/variable.h"
#include "runtime/session/snapshot.h"
#include "runtime/train/layer_flow.h"

namespace sluice::train {

// Before the name of the layer's first weight.
inline constexpr const char* kLayerPrefix = "sluice:layer:";

struct LayerRecord {
  uint64_t family = 0;  // These two are as in `LayerNodes`.
  uint64_t types = 0;
  uint64_t numbers = 0;  // How many numbers in its name the graph gave out.
  // 16 bits of a hash of its line, which follow the line when it moves, and are too few to tell
  // what it says. Zero if the source was not at hand.
  uint64_t line_hash = 0;
  LayerFlow flow;
  // Its line, then its callers. Only the model's own records have their functions.
  std::vector<SourceFrame> frames;
};

struct Layer {
  Variable weight;   // The first.
  std::string name;  // "encoder/dense_1"
  LayerRecord record;
};

// In order of definition. Optimisers' and metrics' state is left out.
std::vector<Layer> LayersAmong(const std::vector<Variable>& variables);

// Adds an entry for each layer among the snapshot's variables.
void AddLayerRecords(const Snapshot& snapshot, CheckpointEntries& entries);

// Throws if the entry under `key` is no record.
LayerRecord ReadLayerRecord(const CheckpointFile& file, const std::string& key);

}  // namespace sluice::train
