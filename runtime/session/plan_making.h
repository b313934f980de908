#pragma once

#include <memory>

#include "runtime/session/plan.h"

namespace sluice {

class SessionState;

// For a request that has been admitted. With `for_profile`, its program reports each launch.
std::shared_ptr<const Plan> MakePlan(SessionState& session, const Request& request,
                                     const NeededNodes& needed, bool for_profile = false);

// Admits the request and makes its plan, on this thread and for this use alone.
std::shared_ptr<const Plan> MakeOwnPlan(SessionState& session, const Request& request,
                                        bool for_profile = false);

}  // namespace sluice
