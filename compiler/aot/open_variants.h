// A program serves the sizes for which its guards hold, and those are only known once it has been
// compiled for an example. So a library tries many examples, and compiles for each that no earlier
// variant serves.

#pragma once

#include <functional>

#include "compiler/aot/interface.h"
#include "compiler/aot/variant.h"

namespace sluice::aot {

// The graphs of a function's stages, for usual sizes. Throws if it suits none that are tried.
std::vector<Specialization> UsualStages(const Interface& interface);

// The variants for a function with open sizes, in the order in which a call tries them. It
// completes the description.
CompiledFunction CompileOpenFunction(const Interface& interface,
                                     const std::function<Variant(const Specialization&)>& compile,
                                     LibraryDescription::Function& description);

}  // namespace sluice::aot
