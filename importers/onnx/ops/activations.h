#pragma once

#include <string_view>

#include "frontend/value.h"

namespace sluice::onnx {

// A function that is an op of its own, or that a recurrent op can name, with its parameters.
struct Activation {
  const char* name;
  Value (*function)(Value x, double alpha, double beta);
  int parameters = 0;  // How many of the two it takes.
  double alpha = 0;
  double beta = 0;

  Value operator()(Value x) const { return function(x, alpha, beta); }
};

// With its default parameters. Case does not matter. Throws if there is none.
Activation ActivationCalled(std::string_view name);

}  // namespace sluice::onnx
