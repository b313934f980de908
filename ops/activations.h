// Element-wise activation functions. `Tanh` and `Sigmoid` are in math.h.

#pragma once

#include "frontend/value.h"

namespace sluice {

Value Relu(Value x, Location location = Location::current());
Value Relu6(Value x, Location location = Location::current());
Value LeakyRelu(Value x, double slope = 0.2, Location location = Location::current());
Value Elu(Value x, Location location = Location::current());
Value Selu(Value x, Location location = Location::current());
// The exact form, with erf.
Value Gelu(Value x, Location location = Location::current());
// The approximation with tanh, as in GPT-2.
Value TanhGelu(Value x, Location location = Location::current());
Value Silu(Value x, Location location = Location::current());
Value Softplus(Value x, Location location = Location::current());
Value Softsign(Value x, Location location = Location::current());

}  // namespace sluice
