// The requests that a run makes of its own session: its segments, and what host ops need.

#pragma once

#include <variant>
#include <vector>

#include "runtime/profiling/profiler.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// Runs a plan. With a profiler, it makes and times one of its own.
Fetched RunPart(SessionState& session, const Plan& plan, const Request& request,
                Profiler* profiler);

// Runs a request, with no plan for the fetches that are fed or constant. It hands those tensors on
// as they are, but for the first `callers_feeds`, whose memory may be written again.
Fetched Compute(SessionState& session, Request request, size_t callers_feeds,
                Profiler* profiler = nullptr);

// What `Compute` would give. If that depends on data, the reason.
std::variant<std::vector<BufferType>, Error> TypesOfFetches(SessionState& session, Request request);

}  // namespace sluice
