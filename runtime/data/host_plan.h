// How a run's iterators and queues fit around its compiled code. As a rule they go first, in order
// of definition, and their results are feeds of the rest, which is one program as usual.

#pragma once

#include <optional>
#include <vector>

#include "compiler/check/pruning.h"
#include "compiler/check/request.h"

namespace sluice::data {

struct HostPlan {
  struct HostOp {
    const Node* node;
    std::vector<Value> operands;       // Its inputs after the handles.
    std::vector<const Node*> awaited;  // Its control inputs that are no steps.
  };
  std::vector<HostOp> steps;
  // An enqueue that ends a run which writes variables. Room is made first, and the program computes
  // its operands, so that nothing can fail once the variables are written.
  std::optional<HostOp> last_enqueue;
  // If there is a reason, there are no steps: the run is eager, and meets each op in its place.
  std::optional<Diagnostic> why_eager;

  std::vector<const Node*> ops;  // All of them.
};

// Whether it is a host op that has to run, as not all its outputs are fed.
bool IsHostOp(const Node& node, const KnownConditions& request);
bool HasHostOps(const NeededNodes& needed);
bool IsEnqueue(const Node& node);

// A feed of a handle or an effect, which cuts off what is behind it.
Request::Feed TokenFeed(Value value);
bool IsFed(Value value, const std::vector<Request::Feed>& feeds);

// Cuts off the datasets of these nodes' initialisers, each of which has runs of its own.
Request WithoutDatasets(Request request, const std::vector<const Node*>& nodes);

// The request has passed the feed check, and has no datasets.
HostPlan PlanHostOps(const NeededNodes& needed);

}  // namespace sluice::data
