// Losses, and penalties on weights. `SoftmaxCrossEntropy` is in ops/normalization.h.
//
//   Value loss = Mean(Huber(predictions, targets)) + L2Penalty(graph.TrainableVariables(), 1e-4);
//
// Targets have the shape of the predictions, or are one number for all. They never broadcast, as
// [N, 1] against [N] would compare every prediction with every target.

#pragma once

#include "frontend/value.h"
#include "ops/nn/variable_list.h"

namespace sluice {

// These give a loss for each element.
Value SquaredError(Value predictions, const Operand& targets,
                   Location location = Location::current());
Value AbsoluteError(Value predictions, const Operand& targets,
                    Location location = Location::current());
// Half the squared error within `delta`, and linear beyond.
Value Huber(Value predictions, const Operand& targets, double delta = 1,
            Location location = Location::current());
// The targets are probabilities. It is finite for every finite logit.
Value SigmoidCrossEntropy(Value logits, const Operand& targets,
                          Location location = Location::current());
// The targets are -1 or 1.
Value Hinge(Value scores, const Operand& targets, Location location = Location::current());

// For each row along the last axis, of `targets` from the softmax of `logits`.
Value KlDivergence(Value logits, const Operand& targets, Location location = Location::current());

// Scalars.
Value MeanSquaredError(Value predictions, const Operand& targets,
                       Location location = Location::current());
Value MeanAbsoluteError(Value predictions, const Operand& targets,
                        Location location = Location::current());

// `weight` times the sum of the absolute values, or of the squares. Add it to the loss.
Value L1Penalty(const VariableList& variables, double weight,
                Location location = Location::current());
Value L2Penalty(const VariableList& variables, double weight,
                Location location = Location::current());

}  // namespace sluice
