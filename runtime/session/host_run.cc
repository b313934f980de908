// The part of a session that runs requests with iterators and queues. See data/host_plan.h.

#include <deque>

#include "compiler/check/feed_check.h"
#include "core/interruption.h"
#include "ops/data/data_ops.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/data/input_check.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

const Request::Feed* FeedOf(Value value, const Request& request) {
  const auto feed = std::ranges::find(request.feeds, KeyOf(value),
                                      [](const Request::Feed& each) { return KeyOf(each.value); });
  return feed != request.feeds.end() ? &*feed : nullptr;
}

// Leaves the fetches that are neither fed nor constant, and gives them all.
std::vector<Value> KeepComputedFetches(Request& request) {
  std::vector<Value> all = request.fetches;
  std::erase_if(request.fetches,
                [&](Value fetch) { return FeedOf(fetch, request) || data::ConstantOf(fetch); });
  return all;
}

bool IsEmpty(const Request& request) { return request.fetches.empty() && request.targets.empty(); }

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
  for (const data::HostPlan::Step& step : plan.steps) {
    for (int i = 0; i < std::ssize(step.node->types); ++i) {
      const Value result = {step.node, i};
      if (FeedOf(result, rest) != nullptr) continue;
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

std::vector<Diagnostic> SessionState::Check(const Request& request, const NeededNodes& needed) {
  const auto check = [&](const Request& part, const NeededNodes& nodes) {
    return CheckWithoutIterators(part, nodes);
  };
  if (!data::HasHostOps(needed)) return check(request, needed);
  std::vector<Diagnostic> errors = data::CheckWithBoundFeeds(request, needed, check);
  const auto is_initialized = [&](const Node& iterator) {
    return host_ops_->IteratorOf(iterator).is_initialized();
  };
  std::ranges::move(data::CheckIterators(needed, is_initialized, check),
                    std::back_inserter(errors));
  return errors;
}

std::shared_ptr<const Plan> SessionState::MakeHostPlan(const Request& request,
                                                       const NeededNodes& needed) {
  const Request cut = data::WithoutDatasets(request, needed.nodes());
  const NeededNodes nodes(cut);
  const auto host = std::make_shared<data::HostPlan>(data::PlanHostOps(nodes));
  const std::shared_ptr<Plan> plan = host->why_eager
                                         ? MakeEagerPlan(cut, nodes, Error(*host->why_eager))
                                         : std::make_shared<Plan>();
  plan->host = host;
  plan->assumed_feeds = nodes.assumed_feeds();
  std::erase_if(plan->assumed_feeds,
                [&](const auto& entry) { return entry.first >= request.feeds.size(); });
  return plan;
}

Fetched SessionState::Compute(Request request, size_t callers_feeds, Profiler* profiler) {
  const std::vector<Value> all = KeepComputedFetches(request);
  Fetched computed = IsEmpty(request) ? Fetched() : RunPart(*PlanFor(request), request, profiler);
  if (computed.size() == all.size()) return computed;
  Fetched results;
  auto next = computed.begin();
  for (const Value fetch : all) {
    if (const Request::Feed* feed = FeedOf(fetch, request)) {
      Tensor& result = results.emplace_back(*feed->tensor);
      if (std::cmp_less(feed - request.feeds.data(), callers_feeds)) result.Unshare();
    } else if (std::optional<Tensor> constant = data::ConstantOf(fetch)) {
      results.push_back(*std::move(constant));
    } else {
      results.push_back(std::move(*next++));
    }
  }
  return results;
}

std::optional<std::vector<BufferType>> SessionState::TypesOfFetches(Request request) {
  const std::vector<Value> all = KeepComputedFetches(request);
  const auto plan = IsEmpty(request) ? std::make_shared<const Plan>() : PlanFor(request);
  if (plan->eager) return std::nullopt;
  std::vector<BufferType> types;
  auto next = plan->program.fetches.begin();
  for (const Value fetch : all) {
    if (const Request::Feed* feed = FeedOf(fetch, request)) {
      types.push_back(feed->type);
    } else if (const std::optional<Tensor> constant = data::ConstantOf(fetch)) {
      types.push_back({constant->dtype(), constant->dims()});
    } else {
      types.push_back(*next++);
    }
  }
  return types;
}

Request SessionState::PerformSteps(const data::HostPlan& plan, const Request& request,
                                   std::deque<Tensor>& results, Profiler* profiler) {
  if (plan.why_eager) throw Error(*plan.why_eager);
  Request rest = AfterSteps(plan, request);
  for (const auto& [node, operands, awaited] : plan.steps) {
    Fetched tensors;
    if (!operands.empty() || !awaited.empty())
      tensors = Compute({rest.feeds, operands, awaited}, request.feeds.size());
    const Profiler::Clock::time_point start = Profiler::Clock::now();
    tensors = host_ops_->Perform(*node, std::move(tensors), rest.feeds);
    if (profiler != nullptr) {
      const Profiler::Clock::duration time = Profiler::Clock::now() - start;
      profiler->AddHostWork(std::array{Blame(*node, {})}, time);
    }
    for (int i = 0; i < std::ssize(tensors); ++i) {
      if (FeedOf({node, i}, request) != nullptr) continue;
      const Tensor& result = results.emplace_back(std::move(tensors[i]));
      rest.feeds.push_back({{node, i}, {result.dtype(), result.dims()}, &result});
    }
  }
  return rest;
}

Fetched SessionState::RunWithHostOps(const Plan& plan, const Request& request) {
  const data::HostPlan& host = *plan.host;
  const auto attempt = [&](data::Transaction& transaction) {
    if (plan.eager) return RunEagerly(plan, data::WithoutDatasets(request, host.ops));
    std::deque<Tensor> results;
    Request rest = PerformSteps(host, request, results);
    if (!host.last_enqueue) return Compute(std::move(rest), request.feeds.size());

    const Node& enqueue = *host.last_enqueue->node;
    const int64_t asked = std::ssize(request.fetches);
    if (const std::optional<std::vector<BufferType>> types = TypesOfFetches(rest)) {
      std::vector<TensorType> operands;
      for (const auto& [dtype, dims] : std::span(*types).subspan(asked))
        operands.push_back({dtype, dims});
      host_ops_->CheckEnqueue(enqueue, operands);
    }
    Fetched fetched;
    host_ops_->EnqueueLast(enqueue, transaction, [&] {
      fetched = Compute(std::move(rest), request.feeds.size());
      return Fetched(fetched.begin() + asked, fetched.end());
    });
    fetched.resize(asked);
    return fetched;
  };
  for (;;) {
    data::Transaction transaction(step_gate_);
    try {
      return attempt(transaction);
    } catch (const Error& error) {
      if (transaction.is_outdated() || LeavesElementsUnused(error)) transaction.RollBack();
      if (transaction.is_outdated()) continue;
      host_ops_->NoteFailure(host.ops, error);
      throw;
    }
  }
}

Request SessionState::CompiledPartOf(const Request& request) {
  const NeededNodes needed(request);
  if (!data::HasHostOps(needed)) return request;
  const auto check = [](const Request& part, const NeededNodes& nodes) {
    return CheckRequest(part, nodes);
  };
  if (auto errors = data::CheckWithBoundFeeds(request, needed, check); !errors.empty())
    throw Error(std::move(errors));
  const Request cut = data::WithoutDatasets(request, needed.nodes());
  return AfterStepsByType(data::PlanHostOps(NeededNodes(cut)), request);
}

std::shared_ptr<const Plan> SessionState::PrepareWithHostOps(const Plan& plan,
                                                             const Request& request) {
  Request rest = AfterStepsByType(*plan.host, request);
  const std::optional<std::vector<BufferType>> types = TypesOfFetches(rest);
  if (!types) {
    KeepComputedFetches(rest);
    throw Error(PlanFor(rest)->eager->why);
  }
  const auto prepared = std::make_shared<Plan>();
  prepared->host = plan.host;
  prepared->request = request;
  for (const Request::Feed& feed : request.feeds) prepared->program.feeds.push_back(feed.type);
  prepared->program.fetches.assign(types->begin(), types->begin() + std::ssize(request.fetches));
  return prepared;
}

void SessionState::ExecuteWithHostOps(const Plan& plan, absl::Span<const InputBuffer> inputs,
                                      absl::Span<const OutputBuffer> outputs) {
  Request request = plan.request;
  std::vector<Tensor> feeds(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    feeds[i] = CopyOfBuffer(request.feeds[i].type, inputs[i].data);
    request.feeds[i].tensor = &feeds[i];
  }
  const Fetched results = RunWithHostOps(plan, request);
  for (size_t i = 0; i < outputs.size(); ++i)
    std::ranges::copy(results[i].bytes(), static_cast<std::byte*>(outputs[i].data));
}

}  // namespace sluice
