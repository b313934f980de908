#include "runtime/profiling/profiler.h"

#include <map>

namespace sluice {

void Profiler::AddLaunches(const Program& program, std::span<const LaunchTotal> totals, int runs) {
  for (size_t i = 0; i < totals.size(); ++i) {
    const Launch& launch = program.run.launches[i];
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

}  // namespace sluice
