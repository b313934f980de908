#pragma once

#include <vector>

#include "frontend/variable.h"

namespace sluice::nn {

struct StepGradient {
  Variable variable;
  Value gradient;  // Averaged over the replicas, and not yet clipped.
};

// What the optimisers behind a training step apply, in order of definition.
std::vector<StepGradient> GradientsOf(Effect step);

}  // namespace sluice::nn
