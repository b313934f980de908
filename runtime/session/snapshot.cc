#include "runtime/session/snapshot.h"

#include "core/concurrency/interruption.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/session_state.h"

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

data::QueueState& StateOf(SessionState& session, const Queue& queue) {
  return session.host_ops().QueueOf(*queue.handle().node());
}

}  // namespace

Snapshot TakeSnapshot(const Session& session, const std::vector<Variable>& variables,
                      const std::vector<Iterator>& iterators, const std::vector<Queue>& queues) {
  const Busy busy;
  SessionState& state = SessionState::Of(session);
  std::vector<const Node*> nodes;
  for (const Variable& variable : variables) nodes.push_back(variable.node());
  state.initializer().Provide(nodes);
  const std::vector<VariableState*> states = StatesOf(state, nodes);
  const std::vector<Program::Variable> reads(states.size());

  Snapshot snapshot;
  const auto between_steps = state.host_ops().Pause();
  const VariableLocks locks(states, reads);
  for (size_t i = 0; i < states.size(); ++i) {
    snapshot.variables.emplace_back(
        variables[i], states[i]->has_value() ? std::optional(states[i]->Share()) : std::nullopt);
  }
  for (const Iterator& iterator : iterators) {
    if (iterator.handle().dtype() != DType::kUnknown)
      snapshot.iterators.emplace_back(iterator, StateOf(state, iterator).Save());
  }
  for (const Queue& queue : queues)
    snapshot.queues.emplace_back(queue, StateOf(state, queue).Save());
  return snapshot;
}

void ApplySnapshot(const Session& session, const Snapshot& snapshot) {
  const Busy busy;
  SessionState& state = SessionState::Of(session);
  std::vector<const Node*> nodes;
  std::vector<Tensor> values;
  for (const auto& [variable, value] : snapshot.variables) {
    if (!value) continue;
    nodes.push_back(variable.node());
    values.push_back(*value);
  }
  const std::vector<VariableState*> states = StatesOf(state, nodes);
  const std::vector<Program::Variable> writes(states.size(), {.is_written = true});

  for (const auto& [iterator, saved] : snapshot.iterators) data::IteratorState::Check(saved);

  const auto between_steps = state.host_ops().Pause();
  const Interruption none = Interruption::Suspend();
  state.host_ops().StartNewHistory();
  // Before the locks: moving an iterator waits for its pipeline, which may be reading variables.
  for (const auto& [iterator, saved] : snapshot.iterators) StateOf(state, iterator).Restore(saved);
  for (const auto& [queue, saved] : snapshot.queues) StateOf(state, queue).Restore(saved);
  const VariableLocks locks(states, writes);
  for (size_t i = 0; i < states.size(); ++i) {
    states[i]->Replace(std::move(values[i]));
    states[i]->MarkWritten();
  }
}

}  // namespace sluice
