#pragma once

#include "compiler/aot/request.h"
#include "compiler/aot/variant.h"

namespace sluice::aot {

// Checks the request, chooses the variants of each function, and compiles them.
ModelCode CompileModel(const LibraryRequest& request);

}  // namespace sluice::aot
