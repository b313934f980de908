#pragma once

#include <memory>

#include "runtime/data/step_gate.h"
#include "runtime/session/churn.h"
#include "runtime/session/planner.h"
#include "runtime/session/program_runner.h"
#include "runtime/session/session.h"
#include "runtime/session/variable_initializer.h"
#include "runtime/warnings/warning_log.h"

namespace sluice {

namespace data {
class HostOps;
}

// The parts that a session and its callables share. Its methods throw.
class SessionState {
 public:
  SessionState(Graph graph, SessionOptions options);
  ~SessionState();
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;

  static SessionState& Of(const Session& session) { return *session.state_; }

  const Graph& graph() const { return graph_; }
  const SessionOptions& options() const { return options_; }
  ProgramRunner& runner() { return runner_; }
  VariableStore& variables() { return variables_; }
  VariableInitializer& initializer() { return initializer_; }
  data::HostOps& host_ops() { return *host_ops_; }
  WarningLog& warnings() { return warnings_; }
  StepGate& step_gate() { return step_gate_; }

  // Warns if the graph keeps growing between calls.
  void WatchGrowth();
  std::shared_ptr<const Plan> PlanFor(const Request& request);
  // For a plan of any kind. The request has all its tensors.
  Fetched Run(const Plan& plan, const Request& request, std::span<LaunchTotal> totals = {});

 private:
  Graph graph_;
  SessionOptions options_;
  ProgramRunner runner_{options_};
  VariableStore variables_;
  VariableInitializer initializer_{*this};
  StepGate step_gate_;
  WarningLog warnings_{options_.warnings};
  GrowthWatch growth_;
  RecompilationWatch recompilations_;
  Planner planner_;
  std::unique_ptr<data::HostOps> host_ops_;  // Last, as its threads use the rest.
};

}  // namespace sluice
