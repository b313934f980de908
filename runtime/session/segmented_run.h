#pragma once

#include "runtime/profiling/profiler.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// Runs a request whose shapes depend on data: segment by segment if its plan has a cut, and
// otherwise eagerly. See compiler/specialize/cuts.h.
Fetched RunOnData(SessionState& session, const Plan& plan, const Request& request,
                  Profiler* profiler = nullptr);

}  // namespace sluice
