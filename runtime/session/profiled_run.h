#pragma once

#include <vector>

#include "compiler/check/request.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// See `Session::Profile`. This throws.
std::vector<KernelProfile> ProfileRuns(SessionState& session, Request request, int runs);

}  // namespace sluice
