#pragma once

#include <vector>

#include "compiler/numerics/replay.h"
#include "runtime/session/callable.h"
#include "runtime/session/plan.h"

namespace sluice {

// Stands around one run of a watched plan, which holds its variables. The run's own code is the
// same as ever, so checking changes no result.
class NumericsGuard {
 public:
  // Copies the variables that the run will write.
  explicit NumericsGuard(const Plan& bound);

  // Unless all that the run gave is finite, puts the variables back and throws.
  void Check(absl::Span<const InputBuffer> inputs, absl::Span<const OutputBuffer> outputs,
             const numerics::PieceRun& run) const;

 private:
  std::optional<size_t> FirstBadResult(absl::Span<const OutputBuffer> outputs) const;

  const Plan& plan_;
  const Program& signature_;                       // With the sizes of this run.
  std::vector<std::pair<size_t, Tensor>> before_;  // By position among the plan's variables.
};

}  // namespace sluice
