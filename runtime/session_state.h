#pragma once

#include <memory>
#include <mutex>

#include "compiler/compiler.h"
#include "runtime/executor.h"
#include "runtime/plan_cache.h"
#include "runtime/session.h"

namespace sluice {

// What a session and its callables share. Its methods throw.
class SessionState {
 public:
  SessionState(Graph graph, SessionOptions options);

  const Graph& graph() const { return graph_; }

  // Finds the endpoints. If any is wrong, throws with that and all else that the feed check finds.
  Request Resolve(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                  absl::Span<const Endpoint> targets) const;
  Request Resolve(absl::Span<const FeedShape> feeds, absl::Span<const Endpoint> fetches,
                  absl::Span<const Endpoint> targets) const;

  // All that is wrong with a request, as far as that shows without its shapes.
  std::vector<Diagnostic> Check(const Request& request, const NeededNodes& needed);

  std::shared_ptr<const Plan> PlanFor(const Request& request);
  std::shared_ptr<const Plan> PlanForProfiling(const Request& request);
  std::string Emit(const Request& request, std::string_view stage);

  Tensor Get(const Endpoint& variable);
  void Set(const Endpoint& variable, const Tensor& value);

  void Reserve(const Plan& plan) { executor_.Reserve(plan.program); }
  // The buffers must fit the plan.
  void Execute(const Plan& plan, absl::Span<const InputBuffer> inputs,
               absl::Span<const OutputBuffer> outputs, std::span<double> seconds = {});

  // Also for a plan that is eager. The request has all its tensors.
  Fetched Run(const Plan& plan, const Request& request, std::span<double> seconds = {});

 private:
  Fetched RunEagerly(const Plan& plan, const Request& request);
  Fetched RunProgram(const Program& program, const std::vector<Tensor>& feeds);

  // These four need `planning_`.
  std::shared_ptr<const Plan> MakeEagerPlan(const Request& request, const NeededNodes& needed,
                                            const Error& why);
  std::shared_ptr<const Plan> MakePlan(const Request& request, const CompileOptions& options);
  void AddVariables(Plan& plan, const std::vector<const Node*>& variables, const Request& request);
  void Initialize(const std::vector<const Node*>& variables,
                  const std::vector<Request::Feed>& feeds);

  const Node& FindVariable(const Endpoint& endpoint) const;
  void ExecuteReference(const Plan& plan, absl::Span<const InputBuffer> inputs,
                        absl::Span<const OutputBuffer> outputs) const;
  void RefreshDerived(const Plan& plan, Executor::SlotAddresses slots);

  CompileOptions compile_options() const {
    return {.cpu = options_.cpu, .threads = options_.threads};
  }

  Graph graph_;
  SessionOptions options_;
  Compiler compiler_;
  Executor executor_;
  VariableStore variables_;
  PlanCache plans_;
  std::mutex planning_;  // Held while a plan is made, so that racing runs compile it once.
};

}  // namespace sluice
