// What the commands do differently when MODEL, or the output, is a compiled library.

#pragma once

#include "api/compiled_model.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// Refuses the flags that only a graph can honour.
CompiledModel OpenLibrary(const Options& options);

void CompileToLibrary(const Options& options, const Console& console);
void InspectLibrary(const Options& options, const Console& console);

}  // namespace sluice::cli
