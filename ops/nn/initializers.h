// First values for weights.
//
//   Value y = Dense(x, 10, {.kernel = HeNormal(), .bias = 0.1});
//   Variable w = graph.Variable("w", kF32, {3, 4}, GlorotUniform());
//
// The last axis counts a weight's outputs, and the one before it its inputs; both are multiplied by
// the other axes, which are a window. `Graph::set_seed` decides the draws.

#pragma once

#include <concepts>
#include <utility>

#include "frontend/graph.h"

namespace sluice {

// With variance 2 / (inputs + outputs), 2 / inputs and 1 / inputs. The normal ones are cut off.
Initializer GlorotUniform(Location location = Location::current());
Initializer GlorotNormal(Location location = Location::current());
Initializer HeUniform(Location location = Location::current());
Initializer HeNormal(Location location = Location::current());
Initializer LecunUniform(Location location = Location::current());
Initializer LecunNormal(Location location = Location::current());

Initializer UniformInitializer(double low, double high, Location location = Location::current());
Initializer NormalInitializer(double deviation, Location location = Location::current());
Initializer TruncatedNormalInitializer(double deviation, Location location = Location::current());

// Seen as a matrix whose columns are the last axis, it has orthonormal rows or columns, times
// `gain`.
Initializer Orthogonal(double gain = 1, Location location = Location::current());

// What a layer's weight starts as: an initialiser, a host tensor, or a number that fills it.
// By default the layer chooses.
class InitialWeights {
 public:
  InitialWeights() = default;
  InitialWeights(Tensor tensor);
  InitialWeights(double number);
  template <std::convertible_to<Initializer> Callable>
  InitialWeights(Callable initializer) : initializer_(std::move(initializer)) {}

  Initializer Or(const InitialWeights& fallback) const {
    return initializer_ ? initializer_ : fallback.initializer_;
  }

 private:
  Initializer initializer_;
};

}  // namespace sluice
