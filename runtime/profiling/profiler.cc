#include "runtime/profiling/profiler.h"

#include <map>

#include "runtime/data/host_plan.h"
#include "runtime/session/session_state.h"

namespace sluice {

void Profiler::AddLaunches(const Program& program, std::span<const LaunchTotal> totals, int runs) {
  for (size_t i = 0; i < totals.size(); ++i) {
    const Launch& launch = LaunchesOf(program)[i];
    const auto [seconds, count] = totals[i];
    rows_.push_back({launch.kind, launch.nodes, launch.locate(), seconds / runs,
                     launch.flops * count / runs, launch.bytes * count / runs, count / runs});
  }
}

void Profiler::AddHostWork(std::span<const Diagnostic> blames, Clock::duration time) {
  KernelProfile row = {.kind = "host", .seconds = std::chrono::duration<double>(time).count()};
  for (const Diagnostic& blame : blames) {
    for (const Subject& subject : blame.subjects) {
      if (row.nodes.empty()) row.location = subject.location;
      row.nodes.push_back(subject.node);
    }
  }
  rows_.push_back(std::move(row));
}

std::vector<KernelProfile> Profiler::MeanOver(int runs) const {
  std::vector<KernelProfile> means;
  std::map<std::pair<std::string, std::vector<std::string>>, size_t> positions;
  for (const KernelProfile& row : rows_) {
    const auto [position, is_new] = positions.try_emplace({row.kind, row.nodes}, means.size());
    if (is_new) means.push_back({row.kind, row.nodes, row.location});
    KernelProfile& sum = means[position->second];
    sum.seconds += row.seconds;
    sum.flops += row.flops;
    sum.bytes += row.bytes;
    sum.launches += row.launches;
  }
  for (KernelProfile& mean : means) {
    mean.seconds /= runs;
    mean.flops /= runs;
    mean.bytes /= runs;
    mean.launches /= runs;
  }
  return means;
}

Fetched SessionState::RunPart(const Plan& plan, const Request& request, Profiler* profiler) {
  if (profiler == nullptr) return Run(plan, request);
  if (plan.eager) return RunOnData(plan, request, profiler);
  const std::shared_ptr<const Plan> timed = PlanForProfiling(request);
  std::vector<LaunchTotal> totals(Profiler::LaunchesOf(timed->compiled().program).size());
  Fetched results = Run(*timed, request, totals);
  profiler->AddLaunches(timed->compiled().program, totals);
  return results;
}

std::vector<KernelProfile> SessionState::Profile(Request request, int runs) {
  Profiler profiler;
  std::shared_ptr<const Plan> plan = PlanForProfiling(request);
  std::deque<Tensor> elements;  // They are taken once, and serve all the runs.
  if (plan->host && !plan->eager) {
    request = PerformSteps(*plan->host, request, elements, &profiler);
    plan = PlanForProfiling(request);
  }
  if (!plan->eager) {
    Run(*plan, request);  // Warms the caches.
    std::vector<LaunchTotal> totals(Profiler::LaunchesOf(plan->compiled().program).size());
    for (int run = 0; run < runs; ++run) Run(*plan, request, totals);
    profiler.AddLaunches(plan->compiled().program, totals, runs);
    return profiler.rows();
  }
  if (plan->host) request = data::WithoutDatasets(request, plan->host->ops);
  Profiler warm_up;
  RunOnData(*plan, request, &warm_up);
  Profiler pieces;
  for (int run = 0; run < runs; ++run) RunOnData(*plan, request, &pieces);
  std::vector<KernelProfile> rows = profiler.rows();
  std::ranges::move(pieces.MeanOver(runs), std::back_inserter(rows));
  return rows;
}

}  // namespace sluice
