#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <variant>

#include "compiler/check/missing_feeds.h"
#include "compiler/compiler.h"
#include "compiler/numerics/replay.h"
#include "runtime/executor.h"
#include "runtime/profiling/profiler.h"
#include "runtime/session/churn.h"
#include "runtime/session/planner.h"
#include "runtime/session/session.h"
#include "runtime/session/step_gate.h"
#include "runtime/session/warning_log.h"

namespace sluice {

namespace data {
class HostOps;
}

// What a session and its callables share. Its methods throw.
class SessionState {
 public:
  SessionState(Graph graph, SessionOptions options);
  ~SessionState();
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;

  static SessionState& Of(const Session& session) { return *session.state_; }

  const SessionOptions& options() const { return options_; }
  VariableStore& variables() { return variables_; }
  data::HostOps& host_ops() { return *host_ops_; }
  WarningLog& warnings() { return warnings_; }
  StepGate& step_gate() { return step_gate_; }

  const Graph& graph() const { return graph_; }
  // Null for a session on the CPU.
  const GpuExecutor* Gpu();

  // Finds the endpoints. If any is wrong, throws with that and all else that the feed check finds.
  Request Resolve(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                  absl::Span<const Endpoint> targets) const;
  Request Resolve(absl::Span<const FeedShape> feeds, absl::Span<const Endpoint> fetches,
                  absl::Span<const Endpoint> targets) const;

  Request Resolve(absl::Span<const Feed> feeds, absl::Span<const FeedShape> shapes,
                  absl::Span<const Endpoint> fetches, absl::Span<const Endpoint> targets) const;

  std::vector<Value> RequiredFeeds(const Request& request);
  // Warns if the graph keeps growing between calls.
  void WatchGrowth();

  // All that is wrong with a request, as far as that shows without its shapes.
  std::vector<Diagnostic> Check(const Request& request, const NeededNodes& needed);

  std::shared_ptr<const Plan> PlanFor(const Request& request);
  std::vector<KernelProfile> Profile(Request request, int runs);
  std::string Emit(const Request& request, std::string_view stage);

  // Gives the variables memory, and if they have initialisers, values.
  void Provide(const std::vector<const Node*>& variables);
  Tensor Get(const Endpoint& variable);
  void Set(const Endpoint& variable, const Tensor& value);

  void Reserve(const Plan& plan) { executor_.Reserve(plan.compiled().program, plan.sizes); }
  // The buffers must fit the plan.
  void Execute(const Plan& bound, absl::Span<const InputBuffer> inputs,
               absl::Span<const OutputBuffer> outputs, std::span<LaunchTotal> totals = {});

  // Also for a plan that is eager. The request has all its tensors.
  Fetched Run(const Plan& plan, const Request& request, std::span<LaunchTotal> totals = {});

  // The same, with no plan for what is fed or constant. It hands those tensors on as they are, but
  // for the first `callers_feeds`, whose memory may be written again.
  Fetched Compute(Request request, size_t callers_feeds, Profiler* profiler = nullptr);

  // Runs the iterators and queues, and gives what is left, with feeds that lie in `results`.
  Request PerformSteps(const data::HostPlan& plan, const Request& request,
                       std::deque<Tensor>& results, Profiler* profiler = nullptr);
  // What would be left, from the types of their results.
  static Request CompiledPartOf(const Request& request);
  std::shared_ptr<const Plan> PrepareWithHostOps(const Plan& plan, const Request& request);

 private:
  std::shared_ptr<const Plan> PlanForProfiling(const Request& request);
  std::vector<Diagnostic> CheckWithoutIterators(const Request& request, const NeededNodes& needed);
  // Nothing if they depend on data.
  std::optional<std::vector<BufferType>> TypesOfFetches(Request request);
  Fetched RunWithHostOps(const Plan& plan, const Request& request);
  void ExecuteWithHostOps(const Plan& plan, absl::Span<const InputBuffer> inputs,
                          absl::Span<const OutputBuffer> outputs);
  LacksValue UnsetVariables();
  // Null for the reference engine.
  numerics::PieceRun CompiledPieces();
  // With a profiler, it runs a plan of its own.
  Fetched RunPart(const Plan& plan, const Request& request, Profiler* profiler);
  // For a plan whose shapes depend on data.
  Fetched RunOnData(const Plan& plan, const Request& request, Profiler* profiler = nullptr);
  Fetched RunSegments(const Plan& plan, const Request& request, Profiler* profiler);
  Fetched RunBlockedOps(const Plan& plan, const Request& request, Profiler* profiler);
  Fetched RunEagerly(const Plan& plan, const Request& request, Profiler* profiler = nullptr);
  Fetched RunProgram(const Program& program, const std::vector<Tensor>& feeds,
                     std::span<LaunchTotal> totals = {});

  // Throws what is wrong with a request, and reports its warnings.
  void Admit(const Request& request, const NeededNodes& needed);
  std::variant<Specialization, std::shared_ptr<Plan>> SpecializeOrCut(Request request,
                                                                      const NeededNodes& needed);
  std::shared_ptr<const Plan> MakeHostPlan(const Request& request, const NeededNodes& needed);
  std::shared_ptr<Plan> MakeEagerPlan(const Request& request, const NeededNodes& needed,
                                      const Error& why);
  std::shared_ptr<const Plan> MakePlan(const Request& request, const NeededNodes& needed,
                                       const CompileOptions& options);
  // Admits it and makes it, on this thread and for this use alone.
  std::shared_ptr<const Plan> MakeOwnPlan(const Request& request, const CompileOptions& options);
  void AddVariables(Plan& plan, const std::vector<const Node*>& variables, const Request& request);
  void Initialize(const std::vector<const Node*>& variables,
                  const std::vector<Request::Feed>& feeds);

  void OpenDevice();
  Program Compile(const Specialization& graph, CompileOptions options);
  const Node& FindVariable(const Endpoint& endpoint) const;
  void ExecuteReference(const Plan& plan, absl::Span<const InputBuffer> inputs,
                        absl::Span<const OutputBuffer> outputs) const;
  bool TakesOpenSizes() const;
  Specialization SpecializeForDevice(const Request& request, const NeededNodes& needed) const;

  CompileOptions compile_options() const {
    return {.cpu = options_.cpu,
            .threads = options_.threads,
            .device = options_.device,
            .rounding = RoundingFor(options_.allow_tf32, options_.allow_bf16)};
  }

  Graph graph_;
  SessionOptions options_;
  Compiler compiler_;
  Executor executor_;
  VariableStore variables_;
  DerivedValues derived_{executor_};
  StepGate step_gate_;
  WarningLog warnings_{options_.warnings};
  GrowthWatch growth_;
  RecompilationWatch recompilations_;
  // Held while first values are computed, so that racing runs draw them once.
  FairMutex initializing_;
  Planner planner_;
  std::unique_ptr<data::HostOps> host_ops_;  // Last, as its threads use the rest.
};

}  // namespace sluice
