#pragma once

#include "runtime/profiling/profiler.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// Runs a request whose shapes depend on data as a whole, specialising it on that data as it goes.
Fetched RunEagerly(SessionState& session, const Plan& plan, const Request& request,
                   Profiler* profiler = nullptr);

}  // namespace sluice
