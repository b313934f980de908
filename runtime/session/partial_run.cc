#include "runtime/session/partial_run.h"

#include "ops/data/data_ops.h"
#include "runtime/session/plan_making.h"
#include "runtime/session/segmented_run.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// Leaves the fetches that are neither fed nor constant, and gives them all.
std::vector<Value> KeepComputedFetches(Request& request) {
  std::vector<Value> all = request.fetches;
  std::erase_if(request.fetches,
                [&](Value fetch) { return request.FeedOf(fetch) || data::ConstantOf(fetch); });
  return all;
}

bool IsEmpty(const Request& request) { return request.fetches.empty() && request.targets.empty(); }

}  // namespace

Fetched RunPart(SessionState& session, const Plan& plan, const Request& request,
                Profiler* profiler) {
  if (profiler == nullptr) return session.Run(plan, request);
  if (plan.eager) return RunOnData(session, plan, request, profiler);
  const std::shared_ptr<const Plan> timed = MakeOwnPlan(session, request, /*for_profile=*/true);
  std::vector<LaunchTotal> totals(timed->compiled().program.run.launches.size());
  Fetched results = session.Run(*timed, request, totals);
  profiler->AddLaunches(timed->compiled().program, totals);
  return results;
}

Fetched Compute(SessionState& session, Request request, size_t callers_feeds, Profiler* profiler) {
  const std::vector<Value> all = KeepComputedFetches(request);
  Fetched computed =
      IsEmpty(request) ? Fetched() : RunPart(session, *session.PlanFor(request), request, profiler);
  if (computed.size() == all.size()) return computed;
  Fetched results;
  auto next = computed.begin();
  for (const Value fetch : all) {
    if (const Request::Feed* feed = request.FeedOf(fetch)) {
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

std::variant<std::vector<BufferType>, Error> TypesOfFetches(SessionState& session,
                                                            Request request) {
  const std::vector<Value> all = KeepComputedFetches(request);
  const auto plan = IsEmpty(request) ? std::make_shared<const Plan>() : session.PlanFor(request);
  if (plan->eager) return plan->eager->why;
  std::vector<BufferType> types;
  auto next = plan->program.fetches.begin();
  for (const Value fetch : all) {
    if (const Request::Feed* feed = request.FeedOf(fetch)) {
      types.push_back(feed->type);
    } else if (const std::optional<Tensor> constant = data::ConstantOf(fetch)) {
      types.push_back({constant->dtype(), constant->dims()});
    } else {
      types.push_back(*next++);
    }
  }
  return types;
}

}  // namespace sluice
