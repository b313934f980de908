// A variable from a model file has no first value unless a checkpoint gave it one.

#pragma once

#include <optional>
#include <vector>

#include "compiler/specialize/specialization.h"
#include "frontend/hidden_variables.h"
#include "runtime/session/variable_store.h"

namespace sluice {

inline bool HasInitializer(const Node& variable) { return !variable.inputs.empty(); }

// Names all the variables, of which there must be one.
Diagnostic Uninitialized(const std::vector<const Node*>& variables, VariableStore& states,
                         const NeededNodes* needed = nullptr);

// The variables that the run gives a value, whatever they had.
std::vector<const Node*> OverwrittenVariables(const NeededNodes& needed);

// For a run that was refused, so that a later one which finds its variables unset can say why.
void NoteFailedInitializers(const NeededNodes& needed, const Diagnostic& why,
                            VariableStore& states);

// `missing`, as said of variables that were to be initialised where no feed can be given.
Diagnostic InitializerLacksFeeds(const std::vector<const Node*>& variables, Diagnostic missing);

// The needed variables that have no value, and that the run neither gives one nor tests.
std::optional<Diagnostic> CheckInitialized(const NeededNodes& needed, VariableStore& states);

// Throws if the run may use a variable before it has a value.
void RequireInitialized(const Specialization& graph, const NeededNodes& needed,
                        VariableStore& states);

// Whether the run only fills variables with constants, which does not repay compiling.
bool OnlyInitializes(const Specialization& graph, VariableStore& states);

}  // namespace sluice
