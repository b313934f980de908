// Recurrent layers on [batch, time, features].
//
//   Value summary = LSTM(words, 128, {.mask = NotEqual(ids, 0)}).last;
//   Value features = Bidirectional(GRU, x, 64, {.stateful = true}).sequence;
//   Effect forget = ResetStates(graph);

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/nn/activation.h"
#include "ops/nn/initializers.h"
#include "ops/primitives/math.h"

namespace sluice {

struct RecurrentOptions {
  // Bools, [batch, time]. Where it is false, the state passes unchanged and the output is zero.
  std::optional<Value> mask;
  // As `Recurrence::state`; zeros if it is empty.
  std::vector<Value> initial_state;
  // Each run that needs an output starts from the state that the last one left, until a reset. The
  // size of the batch must be a number. No gradient passes from one run to another.
  bool stateful = false;
  bool reverse = false;  // Steps go from the last to the first. Outputs keep their positions.
  Activation activation = Tanh;
  InitialWeights kernel;            // [features, gates * units]; by default `GlorotUniform`.
  InitialWeights recurrent_kernel;  // [units, gates * units]; by default `Orthogonal`.
  InitialWeights bias;
  std::string name;  // As in layers.h.
};

struct Recurrence {
  Value sequence;            // [batch, time, units]
  Value last;                // [batch, units]: the output of the last step that is not masked.
  std::vector<Value> state;  // That output, and for an LSTM its cell.
};

// The gates are input, forget, candidate and output. The bias is [4 * units]: by default 1 for the
// forget gate and 0 for the rest.
Recurrence LSTM(Value x, int64_t units, const RecurrentOptions& options = {},
                Location location = Location::current());

// The gates are update, reset and candidate; the reset applies after the recurrent product. The
// bias is [2, 3 * units], for the input's product and for the state's.
Recurrence GRU(Value x, int64_t units, const RecurrentOptions& options = {},
               Location location = Location::current());

using RecurrentLayer = std::function<Recurrence(Value, int64_t, const RecurrentOptions&, Location)>;

// `layer` once in each direction, each with weights of its own. The outputs are joined along the
// last axis, and the states are listed, the forward one's first. A name is that of the pair,
// unless the directions are given different ones.
Recurrence Bidirectional(const RecurrentLayer& layer, Value x, int64_t units,
                         const RecurrentOptions& options = {},
                         Location location = Location::current());
Recurrence Bidirectional(const RecurrentLayer& layer, Value x, int64_t units,
                         const RecurrentOptions& forward, const RecurrentOptions& backward,
                         Location location = Location::current());

// Zeroes the states of the stateful layers that are under `scope` so far. There must be some. In a
// run with those layers, it comes after them.
Effect ResetStates(const Graph& graph, std::string_view scope = "",
                   Location location = Location::current());

}  // namespace sluice
