#include "ops/recurrent_cells.h"

namespace sluice {

LstmCell::Step LstmCell::operator()(const LstmGates& sums, Value cell, Location at) const {
  const auto open = [&](Value sum, Value peephole) {
    return gate(peephole.empty() ? sum : Add(sum, Mul(peephole, cell, at), at), at);
  };
  LstmGates gates = {.input = open(sums.input, peepholes.input),
                     .candidate = activation(sums.candidate, at)};
  const Value written = Mul(gates.input, gates.candidate, at);
  gates.forget = couples_gates ? Sub(1, gates.input, at) : open(sums.forget, peepholes.forget);
  cell = Add(Mul(gates.forget, cell, at), written, at);
  if (cell_limit > 0) cell = Clip(cell, -cell_limit, cell_limit, at);
  gates.output = open(sums.output, peepholes.output);
  const Value squashed = squash(cell, at);
  return {gates, cell, squashed, Mul(gates.output, squashed, at)};
}

GruCell::Step GruCell::operator()(Value update_sum, Value reset_sum,
                                  const std::function<Value(Value)>& candidate_sum, Value state,
                                  Location at) const {
  const Value update = gate(update_sum, at);
  const Value reset = gate(reset_sum, at);
  const Value candidate = activation(candidate_sum(reset), at);
  return {update, reset, candidate, Add(candidate, Mul(update, Sub(state, candidate, at), at), at)};
}

}  // namespace sluice
