#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "frontend/value.h"

namespace sluice {

// Any callable from a value to a value: `Relu`, or `[](Value x) { return LeakyRelu(x, 0.1); }`.
class Activation {
 public:
  Activation() = default;
  // An op such as `Relu` is told the line of the layer that applies it.
  template <std::invocable<Value, Location> Op>
  Activation(Op op) : function_(std::move(op)) {}
  template <std::invocable<Value> Callable>
    requires(!std::invocable<Callable, Value, Location>)
  Activation(Callable callable)
      : function_([callable = std::move(callable)](Value x, Location) mutable -> Value {
          return callable(x);
        }) {}

  Value operator()(Value x, Location location = Location::current()) const {
    return function_ ? function_(x, location) : x;
  }

 private:
  std::function<Value(Value, Location)> function_;
};

}  // namespace sluice
