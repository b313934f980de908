#include "runtime/session/session.h"

#include "core/interruption.h"
#include "ops/data/iterator.h"
#include "ops/data/queue.h"
#include "runtime/data/host_ops.h"
#include "runtime/profiling/tracing.h"
#include "runtime/session/buffers.h"
#include "runtime/session/public_call.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// The node of an iterator or a queue, which must be sound and in the session's graph.
const Node& NodeOf(const Value& handle, SessionState& session) {
  const Request request = session.Resolve(absl::Span<const Feed>(), {}, {handle});
  if (handle.dtype() == DType::kUnknown) {
    if (auto errors = session.Check(request, NeededNodes(request)); !errors.empty())
      throw Error(std::move(errors));
  }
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
  return PublicCall([&]() -> absl::StatusOr<Fetched> {
    const Interruption interruption(options.stop_token, options.deadline);
    state_->WatchGrowth();
    const TracedRun traced(options.trace);
    const Request request = state_->Resolve(feeds, fetches, targets);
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
    const Request request = state_->Resolve(feeds, fetches, targets);
    return ToStatus(state_->Check(request, NeededNodes(request)));
  });
}

absl::StatusOr<std::vector<Value>> Session::RequiredFeeds(absl::Span<const Endpoint> fetches,
                                                          absl::Span<const Endpoint> targets,
                                                          absl::Span<const Feed> given) const {
  return PublicCall([&]() -> absl::StatusOr<std::vector<Value>> {
    return state_->RequiredFeeds(state_->Resolve(given, fetches, targets));
  });
}

absl::StatusOr<Callable> Session::Prepare(absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return PublicCall([&]() -> absl::StatusOr<Callable> {
    const Request request = state_->Resolve(feeds, fetches, targets);
    for (const Request::Feed& feed : request.feeds) {
      if (feed.type.dtype != kString) continue;
      throw Error(Blame(*feed.value.node(), {.code = "unsupported-dtype",
                                             .message = "`" + feed.value.name() +
                                                        "` holds strings, which no buffer can",
                                             .help = "`Session::Run` takes them"}));
    }
    const std::shared_ptr<const Plan> plan = state_->PlanFor(request);
    if (plan->eager) return ToStatus(plan->eager->why.diagnostics());
    if (plan->host) return Callable(state_, state_->PrepareWithHostOps(*plan, request));
    state_->Reserve(*plan);
    return Callable(state_, plan);
  });
}

absl::StatusOr<Tensor> Session::Get(const Endpoint& variable) const {
  return PublicCall([&]() -> absl::StatusOr<Tensor> { return state_->Get(variable); });
}

absl::Status Session::Set(const Endpoint& variable, const Tensor& value) const {
  return PublicCall([&] {
    state_->Set(variable, value);
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> Session::ToDevice(const Tensor& tensor) const {
  return PublicCall([&]() -> absl::StatusOr<Tensor> {
    const GpuExecutor* gpu = state_->Gpu();
    return gpu != nullptr && tensor.dtype() != kString ? gpu->ToDevice(tensor) : tensor;
  });
}

absl::StatusOr<Tensor> Session::Pin(const Tensor& tensor) const {
  return PublicCall([&]() -> absl::StatusOr<Tensor> {
    const GpuExecutor* gpu = state_->Gpu();
    return gpu != nullptr && tensor.dtype() != kString ? gpu->Pin(tensor) : tensor;
  });
}

absl::StatusOr<Tensor> Session::Borrow(std::shared_ptr<const void> device_address, DType dtype,
                                       Dims dims) const {
  return PublicCall([&]() -> absl::StatusOr<Tensor> {
    const GpuExecutor* gpu = state_->Gpu();
    if (gpu == nullptr) Fail("invalid-argument", "a session on the CPU has no GPU's memory to use");
    return gpu->Borrow(std::move(device_address), {dtype, std::move(dims)});
  });
}

absl::StatusOr<Tensor> Session::GetPosition(const Iterator& iterator) const {
  return PublicCall([&]() -> absl::StatusOr<Tensor> {
    return state_->host_ops().IteratorOf(NodeOf(iterator.handle(), *state_)).Position();
  });
}

absl::Status Session::SetPosition(const Iterator& iterator, const Tensor& position) const {
  return PublicCall([&] {
    state_->host_ops().IteratorOf(NodeOf(iterator.handle(), *state_)).SetPosition(position);
    return absl::OkStatus();
  });
}

absl::Status Session::CloseQueue(const Queue& queue, const absl::Status& cause,
                                 Location location) const {
  return PublicCall([&] {
    state_->host_ops()
        .QueueOf(NodeOf(queue.handle(), *state_))
        .Close({"CloseQueue", DefinitionSite::Capture(location)}, /*cancel_deliveries=*/true,
               IsEndOfData(cause) ? std::vector<Diagnostic>() : Diagnostics(cause));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<KernelProfile>> Session::Profile(
    int runs, absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
    absl::Span<const Endpoint> targets) const {
  return PublicCall([&]() -> absl::StatusOr<std::vector<KernelProfile>> {
    if (runs < 1) Fail("invalid-argument", "a profile takes at least one run, not %d", runs);
    return state_->Profile(state_->Resolve(feeds, fetches, targets), runs);
  });
}

absl::StatusOr<std::string> Session::Emit(std::string_view stage, absl::Span<const FeedShape> feeds,
                                          absl::Span<const Endpoint> fetches,
                                          absl::Span<const Endpoint> targets) const {
  return PublicCall([&]() -> absl::StatusOr<std::string> {
    return state_->Emit(SessionState::CompiledPartOf(state_->Resolve(feeds, fetches, targets)),
                        stage);
  });
}

std::vector<std::string> Session::Stages() { return Compiler::StageNames(); }

}  // namespace sluice
