#include "runtime/snapshot.h"

#include "runtime/data/host_ops.h"
#include "runtime/session_state.h"

namespace sluice {
namespace {

std::vector<VariableState*> StatesOf(SessionState& session, const std::vector<const Node*>& nodes) {
  std::vector<VariableState*> states;
  for (const Node* node : nodes) states.push_back(&session.variables().StateOf(*node));
  return states;
}

data::IteratorState& StateOf(SessionState& session, const Iterator& iterator) {
  return session.host_ops().IteratorOf(*iterator.handle().node());
}

void SetPositions(SessionState& session, const Snapshot& snapshot) {
  std::vector<Tensor> before;
  try {
    for (const auto& [iterator, position] : snapshot.positions) {
      Tensor old = StateOf(session, iterator).Position();
      StateOf(session, iterator).SetPosition(position);
      before.push_back(std::move(old));
    }
  } catch (const Error&) {
    for (size_t i = 0; i < before.size(); ++i)
      StateOf(session, snapshot.positions[i].first).SetPosition(before[i]);
    throw;
  }
}

}  // namespace

Snapshot TakeSnapshot(const Session& session, const std::vector<Variable>& variables,
                      const std::vector<Iterator>& iterators) {
  SessionState& state = SessionState::Of(session);
  std::vector<const Node*> nodes;
  for (const Variable& variable : variables) nodes.push_back(variable.node());
  state.Provide(nodes);
  const std::vector<VariableState*> states = StatesOf(state, nodes);
  const std::vector<Program::Variable> reads(states.size());

  Snapshot snapshot;
  const auto between_steps = state.step_gate().Close();
  const VariableLocks locks(states, reads);
  for (size_t i = 0; i < states.size(); ++i) {
    snapshot.variables.emplace_back(
        variables[i], states[i]->has_value() ? std::optional(states[i]->Copy()) : std::nullopt);
  }
  for (const Iterator& iterator : iterators) {
    if (iterator.handle().dtype() != DType::kUnknown)
      snapshot.positions.emplace_back(iterator, StateOf(state, iterator).Position());
  }
  return snapshot;
}

void ApplySnapshot(const Session& session, const Snapshot& snapshot) {
  SessionState& state = SessionState::Of(session);
  std::vector<const Node*> nodes;
  std::vector<const Tensor*> values;
  for (const auto& [variable, value] : snapshot.variables) {
    if (!value) continue;
    state.variables().StateOf(*variable.node()).Allocate(variable.type());
    nodes.push_back(variable.node());
    values.push_back(&*value);
  }
  const std::vector<VariableState*> states = StatesOf(state, nodes);
  const std::vector<Program::Variable> writes(states.size(), {.is_written = true});

  const auto between_steps = state.step_gate().Close();
  // Before the locks: moving an iterator waits for its pipeline, which may be reading variables.
  SetPositions(state, snapshot);
  const VariableLocks locks(states, writes);
  for (size_t i = 0; i < states.size(); ++i) {
    states[i]->Overwrite(values[i]->bytes());
    states[i]->MarkWritten();
  }
}

}  // namespace sluice
