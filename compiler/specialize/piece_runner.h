#pragma once

#include <functional>
#include <vector>

#include "compiler/specialize/primitive_store.h"
#include "compiler/specialize/specialization.h"
#include "ops/reference.h"

namespace sluice {

// Whether compiling this one primitive is quicker than evaluating it.
bool IsWorthCompiling(const Node& node);

// Computes values of a graph that is still being specialised, on the data of one run. `known` holds
// what has been computed, and gives the placeholders. The effects so far run first, once each. Of
// what is computed on the way, `wanted_later` is kept.
std::vector<Tensor> RunPiece(PrimitiveStore& store, ReferenceEvaluator& known,
                             const EagerHost& host, const std::vector<Value>& values,
                             const std::function<std::vector<Value>()>& wanted_later);

}  // namespace sluice
