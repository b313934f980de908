#pragma once

#include "runtime/data/session_services.h"

namespace sluice {

class SessionState;

// It runs on the calling thread, in a session of its own, and reads the variables of `session`.
std::unique_ptr<data::CompiledFunction> CompileFunction(SessionState& session,
                                                        const Region& function);

}  // namespace sluice
