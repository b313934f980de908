#pragma once

#include <optional>
#include <string>

namespace sluice::codegen {

// Changes whenever the same kernel might be translated differently: with the sources of this back
// end, and with the very builds of LLVM and MLIR that are loaded. None if those cannot be told.
std::optional<std::string> CompilerIdentity();

// Changes with any of the code that Sluice is linked with. None if the linker left no build id.
std::optional<std::string> ProgramIdentity();

}  // namespace sluice::codegen
