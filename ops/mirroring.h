// Data parallelism: `mpirun` starts a program several times, and each process, a replica, trains
// the same graph on data of its own.
//
//   MirrorAcrossReplicas(graph);
//   Effect train = Adam(1e-3).Minimize(loss);
//   Value overall_loss = AllReduceMean(loss);
//
// An `Estimator` does this by itself. In a single process, all of it compiles to nothing.

#pragma once

#include <vector>

#include "core/collectives/replica.h"
#include "frontend/graph.h"

namespace sluice {

// Among the nodes that are added from now on, optimisers average their gradients over the replicas,
// batch norms take their statistics over all of them, and random ops draw other values in each.
void MirrorAcrossReplicas(const Graph& graph, Location location = Location::current());
bool IsMirrored(const Graph& graph);

// The element-wise sum of `x` in all the replicas, with the same bits in each. Each must run it, on
// the same shape; if one does not, the run fails in the others and changes no variable.
Value AllReduceSum(Value x, Location location = Location::current());
// Of floats.
Value AllReduceMean(Value x, Location location = Location::current());
// The same for several. Small ones travel together, in buckets.
std::vector<Value> AllReduceMean(const std::vector<Value>& values,
                                 Location location = Location::current());

namespace internal {

// Whether computing `value` takes an all-reduce.
bool NeedsOtherReplicas(Value value);

}  // namespace internal
}  // namespace sluice
