// Looking at values during a run. Like any node outside a branch or a loop, these run only when
// something needs them; those that do run in the order of their definition.

#pragma once

#include <string>
#include <vector>

#include "frontend/value.h"

namespace sluice {

// Writes a line of the message and the values to `SessionOptions::print`. There must be a value.
Effect Print(const std::string& message, const std::vector<Value>& values,
             Location location = Location::current());
// `x`, printed on its way.
Value Print(Value x, const std::string& message = "", Location location = Location::current());

// Fails the run, with the message and the values, unless every element of `condition` is true.
Effect Assert(Value condition, const std::string& message, const std::vector<Value>& values = {},
              Location location = Location::current());

}  // namespace sluice
