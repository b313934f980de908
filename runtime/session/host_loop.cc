#include "runtime/session/host_loop.h"

#include <map>

#include "core/concurrency/interruption.h"
#include "frontend/control_ops.h"
#include "runtime/session/partial_run.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

using Carried = std::map<int, Tensor>;  // By position.

// One of a loop's regions, as a request.
class LoopPart {
 public:
  LoopPart(SessionState& session, const Request& outer, const Region* region,
           std::vector<Value> fetches, const Carried& carried)
      : session_(session),
        request_{.fetches = std::move(fetches),
                 .grows_in_place = session.runner().is_plain_cpu(),
                 .cuts = outer.cuts,
                 .region = region} {
    for (const auto& [position, tensor] : carried)
      request_.feeds.push_back({region->arguments[position], {}, &tensor, /*is_passed=*/true});
    request_.feeds.insert(request_.feeds.end(), outer.feeds.begin(), outer.feeds.end());
  }

  // On what the loop carries now.
  std::optional<Fetched> Run() {
    for (Request::Feed& feed : request_.feeds)
      feed.type = {feed.tensor->dtype(), feed.tensor->dims()};
    const std::shared_ptr<const Plan> plan = session_.PlanFor(request_);
    if (plan->eager || plan->compiled().pinned_by != nullptr) return std::nullopt;
    return session_.Run(*plan, request_);
  }

 private:
  SessionState& session_;
  Request request_;
};

std::optional<Fetched> Iterate(SessionState& session, const Cut& cut, const Request& request) {
  const Region* body = cut.loop->regions[0];
  const Region* condition = cut.loop->regions[1];
  Request start = {.feeds = request.feeds, .cuts = request.cuts};
  for (const int i : cut.carried) start.fetches.push_back(cut.loop->inputs[i]);
  const Fetched initial = Compute(session, start, start.feeds.size());
  Carried carried;
  std::vector<int> changing;
  std::vector<Value> successors;
  for (const int i : cut.carried) {
    carried.emplace(i, initial[carried.size()]);
    if (KeyOf(body->results[i]) == KeyOf(body->arguments[i])) continue;
    changing.push_back(i);
    successors.push_back(body->results[i]);
  }

  LoopPart ask(session, request, condition, {condition->condition}, carried);
  LoopPart step(session, request, body, successors, carried);
  for (;; Interruption::Check()) {
    const std::optional<Fetched> again = ask.Run();
    if (!again) return std::nullopt;
    CheckPredicate(again->front().type());
    if (!again->front().item<bool>()) break;
    std::optional<Fetched> next = step.Run();
    if (!next) return std::nullopt;
    for (size_t i = 0; i < changing.size(); ++i) carried[changing[i]] = std::move((*next)[i]);
  }
  Fetched results;
  for (const Value output : cut.values) results.push_back(carried.at(output.index()));
  return results;
}

}  // namespace

std::optional<Fetched> RunLoopOnHost(SessionState& session, const Cut& cut,
                                     const Request& request) {
  try {
    return Iterate(session, cut, request);
  } catch (const Error& error) {
    // It may carry a list. A mistake shows again when it is unrolled, and then has its iteration.
    if (Interruption::IsCauseOf(error)) throw;
    return std::nullopt;
  }
}

}  // namespace sluice
