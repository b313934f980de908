// Strings in a specialised graph. They are only ever constants and placeholders there: the host
// computes each primitive that takes or gives one, as it is applied. So no back end meets one.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frontend/node_store.h"

namespace sluice {

// For a call that is no composite's, with the types of its results. Gives nothing if it has no
// strings to compute. Throws for a primitive that does arithmetic, and for a branch or a loop.
std::optional<std::vector<Value>> ApplyToStrings(NodeStore& store, const Call& call,
                                                 std::span<const TensorType> results);

// Whether the call makes a number into a string. An expansion writes its filler as `0`.
bool MakesEmptyString(const Call& call);

}  // namespace sluice
