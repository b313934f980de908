// Learning rates that follow the global step.
//
//   Effect train = Adam(CosineDecay(1e-3, 10000, {.warmup_steps = 500})).Minimize(loss);

#pragma once

#include <functional>
#include <vector>

#include "frontend/graph.h"

namespace sluice {

// The i64 scalar "global_step", which optimisers count up from 0. It is added when first asked for.
Variable GlobalStep(const Graph& graph, Location location = Location::current());

// From the number of steps taken so far to a float scalar. Those below give an f64.
using Schedule = std::function<Value(Value step)>;

enum Staircase : bool { kSmooth, kStaircase };

// rate * factor ^ (step / steps). A staircase rounds the quotient down.
Schedule ExponentialDecay(double rate, int64_t steps, double factor, Staircase staircase = kSmooth,
                          Location location = Location::current());

struct DecayOptions {
  int64_t warmup_steps = 0;  // It first rises in a line from zero. These come on top of `steps`.
  double final_rate = 0;
};

// From `rate` to the final rate in so many steps, along half a cosine or as (1 - progress) ^ power.
Schedule CosineDecay(double rate, int64_t steps, DecayOptions options = {},
                     Location location = Location::current());
Schedule PolynomialDecay(double rate, int64_t steps, double power = 1, DecayOptions options = {},
                         Location location = Location::current());

// rates[0] up to and including step boundaries[0], and so on. There is one rate more than
// boundaries, which must rise.
Schedule PiecewiseConstant(Dims boundaries, std::vector<double> rates,
                           Location location = Location::current());

}  // namespace sluice
