#pragma once

#include <vector>

#include "compiler/numerics/replay.h"
#include "runtime/callable.h"
#include "runtime/plan_cache.h"

namespace sluice {

// Stands around one run of a watched plan, which holds its variables. The run's own code is the
// same as ever, so checking changes no result.
class NumericsGuard {
 public:
  // Copies the variables that the run will write.
  explicit NumericsGuard(const Plan& plan);

  // Unless all that the run gave is finite, puts the variables back and throws.
  void Check(absl::Span<const InputBuffer> inputs, absl::Span<const OutputBuffer> outputs,
             const numerics::PieceRun& run) const;

 private:
  std::optional<size_t> FirstBadResult(absl::Span<const OutputBuffer> outputs) const;

  const Plan& plan_;
  std::vector<std::pair<size_t, Tensor>> before_;  // By position among the plan's variables.
};

}  // namespace sluice
