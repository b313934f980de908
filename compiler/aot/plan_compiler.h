#pragma once

#include "compiler/aot/plan.h"
#include "compiler/passes/weight_cache.h"

namespace sluice::aot {

struct PlanOptions {
  int threads = 1;
  int64_t batch = 1;
  bool packs_for_one_row = false;  // Its weights take the forms that suit a batch of one.
};

// Adds the plan's code to the model's objects. Plans that use one cache share their weights.
Plan CompilePlan(const Specialization& graph, const PlanOptions& options, WeightCache& weights,
                 ModelCode& model);

}  // namespace sluice::aot
