// Derivatives of anything that can be run: composites, imported models, branches and loops.
//
//   std::vector<Value> g = Gradients(loss, {weights, bias});
//   Value curvature = Gradient(Gradient(y, x), x);
//
// At a tie, `Maximum` and `Minimum` give their gradient to the second operand, and `Max`, `Min` and
// `MaxPool` share it equally. A gradient that passes through a loop cannot be differentiated again.

#pragma once

#include <functional>
#include <ranges>
#include <vector>

#include "frontend/value.h"
#include "frontend/variable.h"

namespace sluice {

// Something to differentiate by: a value, or a variable, wherever it is read.
class Source {
 public:
  Source(Value value) : value_(value) {}
  Source(const Variable& variable) : value_(variable.at_start()) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

// The gradient of the sum of `y` by each source. One that `y` cannot depend on is an error.
std::vector<Value> Gradients(Value y, const std::vector<Source>& sources,
                             Location location = Location::current());

template <std::ranges::input_range Range>
  requires(!std::is_same_v<std::remove_cvref_t<Range>, std::vector<Source>>)
std::vector<Value> Gradients(Value y, Range&& sources, Location location = Location::current()) {
  std::vector<Source> all;
  for (const auto& source : sources) all.emplace_back(source);
  return Gradients(y, all, location);
}

Value Gradient(Value y, const Source& source, Location location = Location::current());

// The forward derivative, or Jacobian-vector product: how `y` changes as each source moves along
// its tangent, which has that source's shape. It has the shape of `y`.
Value Jvp(Value y, const std::vector<Source>& sources, const std::vector<Operand>& tangents,
          Location location = Location::current());

// For each source, whether a gradient can pass from `y` to it.
std::vector<bool> Reaches(Value y, const std::vector<Source>& sources);

// `x`, as a constant for differentiation.
Value StopGradient(Value x, Location location = Location::current());

// `y`, with a gradient of your own. `backward` is given the gradient of `y`, and gives one for each
// source. No gradient passes through the nodes that made `y`.
//
//   Value rounded = CustomGradient(Round(x), {x}, [](Value g) { return std::vector{g}; });
Value CustomGradient(Value y, const std::vector<Source>& sources,
                     const std::function<std::vector<Value>(Value)>& backward,
                     Location location = Location::current());

}  // namespace sluice
