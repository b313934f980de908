// The checks that a request passes before it is planned.

#pragma once

#include <vector>

#include "compiler/check/missing_feeds.h"
#include "runtime/session/variable_store.h"

namespace sluice {

class SessionState;

// Whether another choice of sizes might not give that error.
bool DependsOnSizes(const Diagnostic& error);

LacksValue UnsetVariables(VariableStore& variables);

// All that is wrong with a request, as far as that shows without its shapes.
std::vector<Diagnostic> ErrorsOf(SessionState& session, const Request& request,
                                 const NeededNodes& needed);
// Throws those errors, and reports the request's warnings.
void Admit(SessionState& session, const Request& request, const NeededNodes& needed);

std::vector<Value> FeedsRequiredBy(SessionState& session, const Request& request);

}  // namespace sluice
