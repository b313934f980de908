#pragma once

#include <span>

#include "frontend/op_def.h"

namespace sluice::internal {

// The inputs of its nodes are `y`, then the sources.
const OpDef& GradientsOp();
// What a node of that op, or of `Jvp`, differentiates by. Other nodes have none.
std::span<const Value> SourcesOfDerivative(const Node& node);

}  // namespace sluice::internal
