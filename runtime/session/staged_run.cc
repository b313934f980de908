#include "runtime/session/staged_run.h"

#include "compiler/specialize/stages.h"
#include "core/concurrency/interruption.h"
#include "runtime/session/eager_run.h"
#include "runtime/session/partial_run.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// Another run has written a variable between two stages.
struct Overtaken {};

uint64_t SumOfVersions(const Plan& plan) {
  uint64_t sum = 0;
  for (const VariableState* variable : plan.variables) sum += variable->version();
  return sum;
}

// Nothing if a count is no size. Only the last stage has effects.
std::optional<Fetched> RunStages(SessionState& session, const Plan& whole, const Request& request,
                                 Profiler* profiler) {
  std::optional<uint64_t> versions;
  Request stage = {.feeds = request.feeds,
                   .fetches = request.fetches,
                   .targets = request.targets,
                   .assumes_feeds = request.cuts == 0,
                   .stage = 0,
                   .on_locked =
                       [&] {
                         if (!versions) versions = SumOfVersions(whole);
                         if (versions != SumOfVersions(whole)) throw Overtaken();
                       },
                   .cuts = request.cuts + 1};
  for (;; Interruption::Check()) {
    const std::shared_ptr<const Plan> plan = session.PlanFor(stage);
    Fetched results = RunPart(session, *plan, stage, profiler);
    const std::optional<StageEnd>& end = plan->compiled().program.stage_end;
    if (!end) return results;
    const Profiler::Clock::time_point start = Profiler::Clock::now();
    Selection selection = Select(end->selector, std::span(results).first(end->operands));
    if (profiler != nullptr)
      profiler->AddHostWork(whole.eager->why.diagnostics(), Profiler::Clock::now() - start);
    if (selection.count < 0 || selection.count > kMaxElements) return std::nullopt;
    std::ranges::move(std::span(results).subspan(end->operands), std::back_inserter(stage.carried));
    stage.carried.push_back(std::move(selection.elements));
    AdvanceStage(stage, selection.count);
  }
}

}  // namespace

Fetched RunInStagesOrEagerly(SessionState& session, const Plan& plan, const Request& request,
                             Profiler* profiler) {
  try {
    if (plan.eager->tries_stages) {
      if (std::optional<Fetched> results = RunStages(session, plan, request, profiler))
        return *std::move(results);
    }
  } catch (const Error& error) {
    if (!NeedsData(error)) throw;
    plan.eager->tries_stages = false;
  } catch (const Overtaken&) {  // NOLINT(bugprone-empty-catch): an eager run holds its variables.
  }
  return RunEagerly(session, plan, request, profiler);
}

}  // namespace sluice
