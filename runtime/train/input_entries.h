// Iterators and queues as the entries of a checkpoint. docs/checkpoints.md gives the format. These
// functions throw `Error`.

#pragma once

#include "core/io/checkpoint_file.h"
#include "runtime/session/snapshot.h"

namespace sluice::train {

using Warn = std::function<void(const Diagnostic&)>;

// The keys depend on the graph alone, and so are the same in every rank.
void AddInputEntries(const Snapshot& snapshot, CheckpointEntries& entries);

// Adds to `snapshot` what the file has of the graph's iterators and queues. If `obstacle` is not
// empty, it says why none can be restored. `warn` is told of each that is lost. The iterators keep
// a copy of it, as they compare their data only when they are next used.
void MatchInputs(const CheckpointFile& file, const Graph& graph, const std::string& obstacle,
                 const Warn& warn, Snapshot& snapshot);

}  // namespace sluice::train
