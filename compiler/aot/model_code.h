#pragma once

#include "compiler/aot/plan.h"
#include "compiler/aot/request.h"

namespace sluice::aot {

// Checks the request, chooses the plans of each function, and compiles them.
ModelCode CompileModel(const LibraryRequest& request);

}  // namespace sluice::aot
