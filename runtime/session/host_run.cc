#include "runtime/session/host_run.h"

#include <variant>

#include "compiler/check/feed_check.h"
#include "core/concurrency/interruption.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/data/input_check.h"
#include "runtime/session/eager_run.h"
#include "runtime/session/partial_run.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// What is left when the steps have run, but for the feeds of their results.
Request AfterSteps(const data::HostPlan& plan, Request request) {
  std::erase_if(request.targets, [](const Node* node) { return node->op->role == Role::kHost; });
  if (const auto& last = plan.last_enqueue) {
    request.fetches.insert(request.fetches.end(), last->operands.begin(), last->operands.end());
    request.targets.insert(request.targets.end(), last->awaited.begin(), last->awaited.end());
  }
  return request;
}

// The same with feeds of the results' declared types, which must be static.
Request AfterStepsByType(const data::HostPlan& plan, const Request& request) {
  if (plan.why_eager) throw Error(*plan.why_eager);
  Request rest = AfterSteps(plan, request);
  for (const data::HostPlan::HostOp& step : plan.steps) {
    for (int i = 0; i < std::ssize(step.node->types); ++i) {
      const Value result = {step.node, i};
      if (rest.FeedOf(result) != nullptr) continue;
      if (result.shape().is_static()) {
        rest.feeds.push_back({result, {result.dtype(), result.shape().sizes()}});
        continue;
      }
      throw Error(Blame(
          *step.node,
          {.code = "unsupported-dynamic-shape",
           .message = absl::StrFormat("the run has no one shape, as `%s` is %s", result.name(),
                                      ToString(result.type())),
           .help = "if the last batch may be short, set `drop_remainder`; or use `Session::Run`, "
                   "which keeps a plan for each shape"}));
    }
  }
  return rest;
}

// Any other failure may be the fault of an element, which would fail every run if it were put back.
bool LeavesElementsUnused(const Error& error) {
  const std::string& code = error.diagnostics().back().code;
  return Interruption::IsCauseOf(error) || code == "end-of-data" || code == "closed-queue" ||
         code == "enqueue-after-close";
}

}  // namespace

Request PerformSteps(SessionState& session, const data::HostPlan& plan, const Request& request,
                     std::deque<Tensor>& results, Profiler* profiler) {
  if (plan.why_eager) throw Error(*plan.why_eager);
  Request rest = AfterSteps(plan, request);
  for (const auto& [node, operands, awaited] : plan.steps) {
    Fetched tensors;
    if (!operands.empty() || !awaited.empty())
      tensors = Compute(session, {rest.feeds, operands, awaited}, request.feeds.size());
    const Profiler::Clock::time_point start = Profiler::Clock::now();
    tensors = session.host_ops().Perform(*node, std::move(tensors), rest.feeds);
    if (profiler != nullptr) {
      const Profiler::Clock::duration time = Profiler::Clock::now() - start;
      profiler->AddHostWork(std::array{Blame(*node, {})}, time);
    }
    for (int i = 0; i < std::ssize(tensors); ++i) {
      if (request.FeedOf({node, i}) != nullptr) continue;
      const Tensor& result = results.emplace_back(std::move(tensors[i]));
      rest.feeds.push_back({{node, i}, {result.dtype(), result.dims()}, &result});
    }
  }
  return rest;
}

Fetched RunWithHostOps(SessionState& session, const Plan& plan, const Request& request) {
  const data::HostPlan& host = *plan.host;
  const auto attempt = [&](data::Transaction& transaction) {
    if (plan.eager) return RunEagerly(session, plan, data::WithoutDatasets(request, host.ops));
    std::deque<Tensor> results;
    Request rest = PerformSteps(session, host, request, results);
    if (!host.last_enqueue) return Compute(session, std::move(rest), request.feeds.size());

    const Node& enqueue = *host.last_enqueue->node;
    const int64_t asked = std::ssize(request.fetches);
    const auto expected = TypesOfFetches(session, rest);
    if (const auto* types = std::get_if<std::vector<BufferType>>(&expected)) {
      std::vector<TensorType> operands;
      for (const auto& [dtype, dims] : std::span(*types).subspan(asked))
        operands.push_back({dtype, dims});
      session.host_ops().CheckEnqueue(enqueue, operands);
    }
    Fetched fetched;
    session.host_ops().EnqueueLast(enqueue, transaction, [&] {
      fetched = Compute(session, std::move(rest), request.feeds.size());
      return Fetched(fetched.begin() + asked, fetched.end());
    });
    fetched.resize(asked);
    return fetched;
  };
  for (;;) {
    data::Transaction transaction(session.step_gate());
    try {
      return attempt(transaction);
    } catch (const Error& error) {
      if (transaction.is_outdated() || LeavesElementsUnused(error)) transaction.RollBack();
      if (transaction.is_outdated()) continue;
      session.host_ops().NoteFailure(host.ops, error);
      throw;
    }
  }
}

Request CompiledPartOf(const Request& request) {
  const NeededNodes needed(request);
  if (!data::HasHostOps(needed)) return request;
  const auto check = [](const Request& part, const NeededNodes& nodes) {
    return CheckRequest(part, nodes);
  };
  FailIfAny(data::CheckWithBoundFeeds(request, needed, check));
  const Request cut = data::WithoutDatasets(request, needed.nodes());
  return AfterStepsByType(data::PlanHostOps(NeededNodes(cut)), request);
}

std::shared_ptr<const Plan> PrepareWithHostOps(SessionState& session, const Plan& plan,
                                               const Request& request) {
  const auto expected = TypesOfFetches(session, AfterStepsByType(*plan.host, request));
  const auto* types = std::get_if<std::vector<BufferType>>(&expected);
  if (types == nullptr) throw Error(std::get<Error>(expected));
  const auto prepared = std::make_shared<Plan>();
  prepared->host = plan.host;
  prepared->request = request;
  for (const Request::Feed& feed : request.feeds) prepared->program.feeds.push_back(feed.type);
  prepared->program.fetches.assign(types->begin(), types->begin() + std::ssize(request.fetches));
  return prepared;
}

void ExecuteWithHostOps(SessionState& session, const Plan& plan,
                        absl::Span<const InputBuffer> inputs,
                        absl::Span<const OutputBuffer> outputs) {
  Request request = plan.request;
  std::vector<Tensor> feeds(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    feeds[i] = CopyOfBuffer(request.feeds[i].type, inputs[i].data);
    request.feeds[i].tensor = &feeds[i];
  }
  const Fetched results = RunWithHostOps(session, plan, request);
  for (size_t i = 0; i < outputs.size(); ++i)
    std::ranges::copy(results[i].bytes(), static_cast<std::byte*>(outputs[i].data));
}

}  // namespace sluice
