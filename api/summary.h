#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/model_summary.h"
#include "frontend/graph.h"

namespace sluice {

// What a graph takes, gives and holds: where to start with a model that someone else made.
struct GraphSummary {
  struct Port {
    std::string name;  // What to feed or fetch: a signature's key, or a tensor's name.
    Value value;
    bool is_needed = true;  // Of an input: whether the outputs, or their initialisers, need it.
    TensorType type;        // The value's, with an output's shape worked out if it records none.
    bool waits_for_queue = false;  // Of an output: it takes from a queue that it does not fill.
  };
  struct State {
    Variable variable;
    bool has_value;           // It was restored, or initialises itself.
    std::string initializer;  // Otherwise, the op that gives it one, if there is any.
  };

  std::vector<Port> inputs;  // Those that are needed come first.
  // `Graph::outputs`. If there are none, those of all the signatures, or else the likely ones: what
  // is computed from the inputs, and goes no further but into training.
  std::vector<Port> outputs;
  std::vector<std::string> signatures;
  std::string signature;               // The one that is in use, if any.
  std::vector<State> variables;        // If there are signatures, those that any of them uses.
  std::map<std::string, int64_t> ops;  // How many nodes each has.
  std::map<std::string, int64_t> unsupported_ops;  // The same for those that Sluice lacks.
  ParameterCounts parameters;
};

GraphSummary Summarize(const Graph& graph);

}  // namespace sluice
