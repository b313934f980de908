#include "runtime/session/session.h"

#include "core/concurrency/interruption.h"
#include "executor/tracing.h"
#include "ops/data/iterator.h"
#include "ops/data/queue.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/admission.h"
#include "runtime/session/buffers.h"
#include "runtime/session/host_run.h"
#include "runtime/session/open_plans.h"
#include "runtime/session/profiled_run.h"
#include "runtime/session/public_call.h"
#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "runtime/session/variable_access.h"

namespace sluice {
namespace {

// The node of an iterator or a queue, which must be sound and in the session's graph.
const Node& NodeOf(const Value& handle, SessionState& session) {
  const Request request = Resolve(session.graph(), {.targets = {handle}});
  if (handle.dtype() == DType::kUnknown)
    FailIfAny(ErrorsOf(session, request, NeededNodes(request)));
  return *request.targets[0];
}

}  // namespace

Session::Session(const Graph& graph, SessionOptions options)
    : state_(new SessionState(graph, std::move(options)), [](const SessionState* state) {
        const Busy busy(Busy::kHelper);
        delete state;
      }) {}

const Graph& Session::graph() const { return state_->graph(); }

absl::StatusOr<Fetched> Session::Run(absl::Span<const Feed> feeds,
                                     absl::Span<const Endpoint> fetches,
                                     absl::Span<const Endpoint> targets,
                                     const RunOptions& options) const {
  return PublicCall([&] {
    const Interruption interruption(options.stop_token, options.deadline);
    state_->WatchGrowth();
    const TracedRun traced(options.trace);
    Request request = Resolve(graph(), {feeds, {}, fetches, targets});
    request.grows_in_place =
        options.grows_in_place && request.destinations.empty() && state_->runner().is_plain_cpu();
    // So that one plan serves them in any order.
    const auto position = [](const Request::Feed& feed) {
      return std::pair(feed.value.node()->id, feed.value.index());
    };
    if (!std::ranges::is_sorted(request.feeds, {}, position))
      std::ranges::sort(request.feeds, {}, position);
    const std::shared_ptr<const Plan> plan = state_->PlanFor(request);
    Interruption::Check();
    Fetched results = state_->Run(*plan, request);
    for (size_t i = 0; i < fetches.size(); ++i) {
      if (Tensor* destination = fetches[i].destination())
        Deliver(request.fetches[i], std::exchange(results[i], {}), *destination);
    }
    return results;
  });
}

absl::Status Session::Check(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                            absl::Span<const Endpoint> targets) const {
  return PublicCall([&] {
    const Request request = Resolve(graph(), {feeds, {}, fetches, targets});
    FailIfAny(ErrorsOf(*state_, request, NeededNodes(request)));
  });
}

absl::StatusOr<std::vector<Value>> Session::RequiredFeeds(absl::Span<const Endpoint> fetches,
                                                          absl::Span<const Endpoint> targets,
                                                          absl::Span<const Feed> given) const {
  return PublicCall(
      [&] { return FeedsRequiredBy(*state_, Resolve(graph(), {given, {}, fetches, targets})); });
}

absl::StatusOr<Callable> Session::Prepare(absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return PublicCall([&] {
    const Request request =
        Resolve(graph(), {{}, feeds, fetches, targets, /*allows_open_sizes=*/true});
    for (const Request::Feed& feed : request.feeds) {
      if (feed.type.dtype != kString) continue;
      throw Error(Blame(*feed.value.node(), {.code = "unsupported-dtype",
                                             .message = "`" + feed.value.name() +
                                                        "` holds strings, which no buffer can",
                                             .help = "`Session::Run` takes them"}));
    }
    const auto is_open = [](const Request::Feed& feed) {
      return std::ranges::count(feed.type.dims, -1) > 0;
    };
    if (std::ranges::any_of(request.feeds, is_open))
      return Callable(state_, std::make_shared<OpenPlans>(*state_, request));
    return Callable(state_, PreparePlan(*state_, request));
  });
}

absl::StatusOr<Tensor> Session::Get(const Endpoint& variable) const {
  return PublicCall([&] { return GetVariable(*state_, variable); });
}

absl::Status Session::Set(const Endpoint& variable, const Tensor& value) const {
  return PublicCall([&] { SetVariable(*state_, variable, value); });
}

absl::StatusOr<Tensor> Session::ToDevice(const Tensor& tensor) const {
  return PublicCall([&] {
    const GpuExecutor* gpu = state_->runner().Gpu();
    return gpu != nullptr && tensor.dtype() != kString ? gpu->ToDevice(tensor) : tensor;
  });
}

absl::StatusOr<Tensor> Session::Pin(const Tensor& tensor) const {
  return PublicCall([&] {
    const GpuExecutor* gpu = state_->runner().Gpu();
    return gpu != nullptr && tensor.dtype() != kString ? gpu->Pin(tensor) : tensor;
  });
}

absl::StatusOr<Tensor> Session::Borrow(std::shared_ptr<const void> device_address, DType dtype,
                                       Dims dims) const {
  return PublicCall([&] {
    const GpuExecutor* gpu = state_->runner().Gpu();
    if (gpu == nullptr) Fail("invalid-argument", "a session on the CPU has no GPU's memory to use");
    return gpu->Borrow(std::move(device_address), {dtype, std::move(dims)});
  });
}

absl::StatusOr<Tensor> Session::GetPosition(const Iterator& iterator) const {
  return PublicCall(
      [&] { return state_->host_ops().IteratorOf(NodeOf(iterator.handle(), *state_)).Position(); });
}

absl::Status Session::SetPosition(const Iterator& iterator, const Tensor& position) const {
  return PublicCall([&] {
    state_->host_ops().IteratorOf(NodeOf(iterator.handle(), *state_)).SetPosition(position);
  });
}

absl::Status Session::CloseQueue(const Queue& queue, const absl::Status& cause,
                                 Location location) const {
  return PublicCall([&] {
    state_->host_ops()
        .QueueOf(NodeOf(queue.handle(), *state_))
        .Close({"CloseQueue", DefinitionSite::Capture(location)}, /*cancel_deliveries=*/true,
               IsEndOfData(cause) ? std::vector<Diagnostic>() : Diagnostics(cause));
  });
}

absl::StatusOr<std::vector<KernelProfile>> Session::Profile(
    int runs, absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
    absl::Span<const Endpoint> targets) const {
  return PublicCall([&] {
    if (runs < 1) Fail("invalid-argument", "a profile takes at least one run, not %d", runs);
    return ProfileRuns(*state_, Resolve(graph(), {feeds, {}, fetches, targets}), runs);
  });
}

absl::StatusOr<std::string> Session::Emit(std::string_view stage, absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return PublicCall([&] {
    return state_->runner().Emit(CompiledPartOf(Resolve(graph(), {{}, feeds, fetches, targets})),
                                 stage);
  });
}

std::vector<std::string> Session::Stages() { return StageNames(); }

}  // namespace sluice
