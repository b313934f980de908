#pragma once

#include "runtime/profiling/profiler.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// Runs a request whose shapes depend on data, or the part of one that a cut leaves to the host. It
// goes in compiled stages if selectors decide all those shapes, and otherwise eagerly. See
// compiler/specialize/stages.h.
Fetched RunInStagesOrEagerly(SessionState& session, const Plan& plan, const Request& request,
                             Profiler* profiler);

}  // namespace sluice
