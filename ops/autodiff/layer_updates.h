// Writes that belong to training a layer, such as those to a batch norm's moving averages. No
// result needs them, so they are added to the runs that train the layer.

#pragma once

#include <functional>
#include <span>
#include <vector>

#include "frontend/dependencies.h"
#include "frontend/variable.h"

namespace sluice::autodiff {

// `x`, with a note of writes that belong to any step that trains one of `weights` through it.
Value WithUpdates(Value x, const std::vector<Variable>& weights, const std::vector<Value>& writes,
                  Location location);

// Those writes, for a step that trains `variables` on `loss`.
std::vector<Effect> UpdatesFor(Value loss, std::span<const Variable> variables);

// Those writes, for a run that needs `needed`. It trains a layer if it writes the gradient of one
// of the layer's weights into any variable, be that the weight or a sum over batches; or if it
// writes the weight with no gradient, from something that the layer computes.
std::vector<const Node*> UpdatesOfRun(const Dependencies& needed,
                                      const std::function<bool(Value)>& is_fed);

}  // namespace sluice::autodiff
