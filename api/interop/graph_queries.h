#pragma once

#include <vector>

#include "core/diagnostics/diagnostic.h"
#include "frontend/graph.h"

namespace sluice::interop {

// The errors that have poisoned `value`, for a language that reports them as the node is made.
std::vector<Diagnostic> ErrorsBehind(Value value);

enum class Fallback : bool { kNone, kSome };

// The placeholders that have no default, or those that have one, in order of definition.
std::vector<Value> Placeholders(const Graph& graph, Fallback fallback);

}  // namespace sluice::interop
