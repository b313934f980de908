#include "runtime/session/profiled_run.h"

#include "runtime/data/host_plan.h"
#include "runtime/session/host_run.h"
#include "runtime/session/plan_making.h"
#include "runtime/session/segmented_run.h"
#include "runtime/session/session_state.h"

namespace sluice {

std::vector<KernelProfile> ProfileRuns(SessionState& session, Request request, int runs) {
  if (session.options().engine != Engine::kCompiled)
    Fail("invalid-argument", "the reference engine has no kernels to profile");
  Profiler profiler;
  std::shared_ptr<const Plan> plan = MakeOwnPlan(session, request, /*for_profile=*/true);
  std::deque<Tensor> elements;  // They are taken once, and serve all the runs.
  if (plan->host && !plan->eager) {
    request = PerformSteps(session, *plan->host, request, elements, &profiler);
    plan = MakeOwnPlan(session, request, /*for_profile=*/true);
  }
  if (!plan->eager) {
    session.Run(*plan, request);  // Warms the caches.
    std::vector<LaunchTotal> totals(plan->compiled().program.run.launches.size());
    for (int run = 0; run < runs; ++run) session.Run(*plan, request, totals);
    profiler.AddLaunches(plan->compiled().program, totals, runs);
    return profiler.rows();
  }
  if (plan->host) request = data::WithoutDatasets(request, plan->host->ops);
  Profiler warm_up;
  RunOnData(session, *plan, request, &warm_up);
  Profiler pieces;
  for (int run = 0; run < runs; ++run) RunOnData(session, *plan, request, &pieces);
  std::vector<KernelProfile> rows = profiler.rows();
  std::ranges::move(pieces.MeanOver(runs), std::back_inserter(rows));
  return rows;
}

}  // namespace sluice
