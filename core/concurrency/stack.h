#pragma once

#include "absl/functional/function_ref.h"

namespace sluice {

// Calls `body` on this thread: on a spare stack, if its own has too little room left for kernels
// and for the compiler.
void WithEnoughStack(absl::FunctionRef<void()> body);

}  // namespace sluice
