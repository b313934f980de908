// Checks of what a run needs, for things that are allowed but seldom meant.

#pragma once

#include <vector>

#include "frontend/dependencies.h"

namespace sluice {

using RunCheck = std::vector<Diagnostic> (*)(const Dependencies& needed);

// Keeps a check for the life of the process. Call it to initialise a namespace-scope constant.
bool RegisterRunCheck(RunCheck check);

// The warnings of all the checks, in order of code. No needed node may be in error.
std::vector<Diagnostic> WarningsFor(const Dependencies& needed);

}  // namespace sluice
