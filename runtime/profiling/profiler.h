#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "executor/launch_total.h"
#include "executor/program.h"
#include "runtime/profiling/kernel_profile.h"

namespace sluice {

// Gathers the rows of `Session::Profile`.
class Profiler {
 public:
  using Clock = std::chrono::steady_clock;

  // Of a program that was compiled for profiling. `totals` are the sums over so many runs.
  void AddLaunches(const Program& program, std::span<const LaunchTotal> totals, int runs = 1);
  // What ran outside generated code, for the nodes that these diagnostics blame.
  void AddHostWork(std::span<const Diagnostic> blames, Clock::duration time);

  // For runs that each added their own rows, which need not be the same ones: the mean for each
  // kind and nodes.
  std::vector<KernelProfile> MeanOver(int runs) const;
  const std::vector<KernelProfile>& rows() const { return rows_; }

 private:
  std::vector<KernelProfile> rows_;
};

}  // namespace sluice
