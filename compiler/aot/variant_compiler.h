#pragma once

#include "compiler/aot/variant.h"
#include "compiler/passes/weight_cache.h"

namespace sluice::aot {

struct VariantOptions {
  int threads = 1;
  int64_t batch = 1;
  bool packs_for_one_row = false;  // Its weights take the forms that suit a batch of one.
};

// Adds the variant's code to the model's objects. Variants that use one cache share their weights.
Variant CompileVariant(const Specialization& graph, const VariantOptions& options,
                       WeightCache& weights, ModelCode& model);

}  // namespace sluice::aot
