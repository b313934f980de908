#pragma once

#include <optional>
#include <vector>

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// The ops of one kernel.
struct FusionGroup {
  std::vector<mlir::Operation*> ops;  // From the root, whose result is in memory, backwards.
  std::optional<Size> rows;           // See `FusionOp`.
};

// Decides which values go to memory, and which are computed where they are used. A view, or a
// comparison of views, may be in several groups; nothing else is computed twice.
std::vector<FusionGroup> PlanFusion(mlir::Block& body);

}  // namespace sluice::ir
