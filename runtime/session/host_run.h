// Requests with iterators and queues. See data/host_plan.h.

#pragma once

#include <deque>
#include <memory>

#include "runtime/profiling/profiler.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

Fetched RunWithHostOps(SessionState& session, const Plan& plan, const Request& request);

// Runs the iterators and queues, and gives what is left, with feeds that lie in `results`.
Request PerformSteps(SessionState& session, const data::HostPlan& plan, const Request& request,
                     std::deque<Tensor>& results, Profiler* profiler = nullptr);
// What would be left, from the types of their results.
Request CompiledPartOf(const Request& request);

// The plan of a callable, and a run of it.
std::shared_ptr<const Plan> PrepareWithHostOps(SessionState& session, const Plan& plan,
                                               const Request& request);
void ExecuteWithHostOps(SessionState& session, const Plan& plan,
                        absl::Span<const InputBuffer> inputs,
                        absl::Span<const OutputBuffer> outputs);

}  // namespace sluice
