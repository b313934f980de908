// What the commands do differently when MODEL, or the output, is a compiled library.

#pragma once

#include "api/compiled_model.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// Refuses the flags that only a graph can honour.
absl::StatusOr<CompiledModel> OpenLibrary(const Options& options);

absl::Status CompileToLibrary(const Options& options, const Console& console);
absl::Status InspectLibrary(const Options& options, const Console& console);

}  // namespace sluice::cli
