// One step of Adam, for the optimiser and for the ops of loaded models.

#pragma once

#include "ops/primitives/math.h"

namespace sluice {

// `Setting` is a number or a scalar value.
template <typename Setting>
Value MovingAverage(Value average, Value latest, Setting kept) {
  return (average * kept) + (latest * (1 - kept));
}

// Makes up for averages that start at zero. The powers are of the betas, by the step's number.
inline Value AdamRate(Value rate, Value power1, Value power2) {
  return rate * Sqrt(1 - power2) / (1 - power1);
}

struct AdamState {
  Value weights, mean, square;
  Value peak;  // Of `square`. With one, the step is AMSGrad's.
};

template <typename Setting>
AdamState AdamStep(AdamState state, Value gradient, Value corrected_rate, Setting beta1,
                   Setting beta2, Setting epsilon, bool nesterov = false) {
  state.mean = MovingAverage(state.mean, gradient, beta1);
  Value square = state.square = MovingAverage(state.square, Square(gradient), beta2);
  if (!state.peak.empty()) square = state.peak = Maximum(state.peak, square);
  const Value direction = nesterov ? MovingAverage(state.mean, gradient, beta1) : state.mean;
  state.weights -= corrected_rate * direction / (Sqrt(square) + epsilon);
  return state;
}

}  // namespace sluice
