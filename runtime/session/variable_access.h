#pragma once

#include "runtime/session/session.h"

namespace sluice {

class SessionState;

// See `Session::Get` and `Session::Set`. These throw.
Tensor GetVariable(SessionState& session, const Endpoint& variable);
void SetVariable(SessionState& session, const Endpoint& variable, const Tensor& value);

}  // namespace sluice
