#include "runtime/session.h"

#include "runtime/session_state.h"

namespace sluice {

Session::Session(const Graph& graph, SessionOptions options)
    : state_(std::make_shared<SessionState>(graph, std::move(options))) {}

const Graph& Session::graph() const { return state_->graph(); }

absl::StatusOr<Fetched> Session::Run(absl::Span<const Feed> feeds,
                                     absl::Span<const Endpoint> fetches,
                                     absl::Span<const Endpoint> targets) const {
  return CatchErrors([&]() -> absl::StatusOr<Fetched> {
    const Request request = state_->Resolve(feeds, fetches, targets);
    return state_->Run(*state_->PlanFor(request), request);
  });
}

absl::Status Session::Check(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                            absl::Span<const Endpoint> targets) const {
  return CatchErrors([&] {
    const Request request = state_->Resolve(feeds, fetches, targets);
    return ToStatus(state_->Check(request, NeededNodes(request)));
  });
}

absl::StatusOr<Callable> Session::Prepare(absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return CatchErrors([&]() -> absl::StatusOr<Callable> {
    const std::shared_ptr<const Plan> plan =
        state_->PlanFor(state_->Resolve(feeds, fetches, targets));
    if (plan->eager) return ToStatus(plan->eager->why.diagnostics());
    state_->Reserve(*plan);
    return Callable(state_, plan);
  });
}

absl::StatusOr<Tensor> Session::Get(const Endpoint& variable) const {
  return CatchErrors([&]() -> absl::StatusOr<Tensor> { return state_->Get(variable); });
}

absl::Status Session::Set(const Endpoint& variable, const Tensor& value) const {
  return CatchErrors([&] {
    state_->Set(variable, value);
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<KernelProfile>> Session::Profile(
    int runs, absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
    absl::Span<const Endpoint> targets) const {
  return CatchErrors([&]() -> absl::StatusOr<std::vector<KernelProfile>> {
    if (runs < 1) Fail("invalid-argument", "a profile takes at least one run, not %d", runs);
    const Request request = state_->Resolve(feeds, fetches, targets);
    const std::shared_ptr<const Plan> plan = state_->PlanForProfiling(request);
    if (plan->eager) return ToStatus(plan->eager->why.diagnostics());
    const std::vector<Launch>& launches = std::get<Segment>(plan->program.steps.front()).launches;
    state_->Run(*plan, request);  // Warms the caches.
    std::vector<double> seconds(launches.size());
    for (int run = 0; run < runs; ++run) state_->Run(*plan, request, seconds);

    std::vector<KernelProfile> profile;
    for (size_t i = 0; i < launches.size(); ++i) {
      const Launch& launch = launches[i];
      profile.push_back({launch.kind, launch.nodes, launch.locate(), seconds[i] / runs,
                         launch.flops, launch.bytes});
    }
    return profile;
  });
}

absl::StatusOr<std::string> Session::Emit(std::string_view stage, absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return CatchErrors([&]() -> absl::StatusOr<std::string> {
    return state_->Emit(state_->Resolve(feeds, fetches, targets), stage);
  });
}

std::vector<std::string> Session::Stages() { return Compiler::StageNames(); }

}  // namespace sluice
