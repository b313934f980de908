// Which of a graph's variables a checkpoint holds, and under which keys.

#pragma once

#include <vector>

#include "core/io/checkpoint_file.h"
#include "runtime/session/snapshot.h"
#include "runtime/train/checkpoint.h"

namespace sluice::train {

// Keys that are not names of variables start with this.
inline constexpr std::string_view kReservedPrefix = "sluice:";
// Before the name of a loaded variable that had no value.
inline constexpr const char* kUnsetPrefix = "sluice:unset:";

// All but those that cannot run, and the counters of random initialisers.
std::vector<Variable> SavedVariables(const Graph& graph);

// Whether it holds the sums behind one of the library's metrics.
bool IsMetricTotals(const Variable& variable);

struct Wish {
  Variable variable;
  bool is_optional = false;  // It may be lacking, or have another type.
};

// Only random state and the totals of metrics are optional: other tools do not write them.
std::vector<Wish> AllOf(const Graph& graph);
// To go on training: all of them, though a metric or a summary may have been added since.
std::vector<Wish> ToResume(Effect step);
// What a model computes `results` from. The state that it writes on the way, such as the totals of
// a metric, is optional.
std::vector<Wish> ToCompute(const std::vector<Value>& results);

// The values for those variables, or none for one that is to stay as it is. Throws one table of all
// that does not fit, or if a layer would get the weights of another.
Snapshot MatchVariables(const CheckpointFile& file, const std::vector<Wish>& wishes,
                        const RestoreOptions& options);

// For `Load`: a copy of `graph` whose variables start as the checkpoint at `path` has them.
Graph StartingFrom(const Graph& graph, const std::filesystem::path& path,
                   const WarningOptions& warnings);

}  // namespace sluice::train
