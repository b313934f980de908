// One step of an LSTM and of a GRU, from the sums that feed their gates. Formats differ in the
// order of the gates, in where the biases go, and in what is set here.

#pragma once

#include <functional>

#include "ops/activations.h"
#include "ops/primitives/math.h"

namespace sluice {

using CellFunction = std::function<Value(Value, Location)>;

struct LstmGates {
  Value input, forget, candidate, output;
};

struct LstmCell {
  struct Step {
    LstmGates gates;
    Value cell, squashed, output;
  };
  Step operator()(const LstmGates& sums, Value cell, Location at = {}) const;

  CellFunction gate = Sigmoid;
  CellFunction activation = Tanh;
  CellFunction squash = Tanh;
  LstmGates peepholes;         // How much of the cell each gate sees, if any.
  bool couples_gates = false;  // It forgets just as much as it admits.
  double cell_limit = 0;       // Zero for none.
};

struct GruCell {
  struct Step {
    Value update, reset, candidate, output;
  };
  // The reset gate applies before or after the product with the state, as `candidate_sum` has it.
  Step operator()(Value update_sum, Value reset_sum,
                  const std::function<Value(Value reset)>& candidate_sum, Value state,
                  Location at = {}) const;

  CellFunction gate = Sigmoid;
  CellFunction activation = Tanh;
};

}  // namespace sluice
