// A variable from a model file has no first value unless a checkpoint gave it one. These attributes
// describe such state:
//
//   initializer  on the variable: the name of the op that gives it its first value
//   overwrites   on a write that does not use the old value
//   tests        on a hidden bool variable, which says whether the variable of that name has a
//   value

#pragma once

#include <optional>
#include <vector>

#include "compiler/specialization.h"
#include "runtime/variable_store.h"

namespace sluice {

inline bool HasInitializer(const Node& variable) { return !variable.inputs.empty(); }

// Null unless `node` is a variable that tests another.
const Node* TestedVariable(const Node& node);

// Names all the variables, of which there must be one.
Diagnostic Uninitialized(const std::vector<const Node*>& variables,
                         const NeededNodes* needed = nullptr);

// The needed variables that have no value, and that the run neither gives one nor tests.
std::optional<Diagnostic> CheckInitialized(const NeededNodes& needed, VariableStore& states);

// Throws if the run may use a variable before it has a value.
void RequireInitialized(const Specialization& graph, const NeededNodes& needed,
                        VariableStore& states);

// Whether the run only fills variables with constants, which does not repay compiling.
bool OnlyInitializes(const Specialization& graph, VariableStore& states);

}  // namespace sluice
