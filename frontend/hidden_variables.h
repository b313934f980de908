// Variables that Sluice adds for itself, and that are not among a model's own. They have the
// attribute `hidden`. It names the variable of which this one says whether it has a value, and is
// empty for the count of a random op's runs.

#pragma once

#include "frontend/node_store.h"
#include "frontend/variable.h"

namespace sluice {

inline constexpr const char* kHiddenAttribute = "hidden";

bool IsHiddenVariable(const Node& node);

Variable AddRandomState(NodeStore& store, Location location);
bool IsRandomState(const Node& node);

// A variable, yet to be added, that says whether `tested` has a value. The session keeps it up to
// date, and it is never saved.
Node TestOf(const Node& tested);
// Null if `node` is no such test.
const Node* TestedVariable(const Node& node);

}  // namespace sluice
