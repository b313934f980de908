#pragma once

#include <optional>

#include "compiler/specialize/cuts.h"
#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// Runs the loop of a cut, whose tensors change size, and gives the cut's values. Its condition and
// its body are each a request with open sizes, which are bound anew in every iteration. Nothing if
// either would have to be compiled again and again, or fails; it has then had no effect.
std::optional<Fetched> RunLoopOnHost(SessionState& session, const Cut& cut, const Request& request);

}  // namespace sluice
