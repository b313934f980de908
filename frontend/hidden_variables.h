// Variables that Sluice adds for itself, and that are not among a model's own. They have the
// attribute `hidden`. It names the variable of which this one says whether it has a value, and is
// empty for the count of a random op's runs and for the session's seed.

#pragma once

#include "frontend/node_store.h"
#include "frontend/variable.h"

namespace sluice {

inline constexpr Attr<std::string> kHiddenAttr("hidden", Presence::kOptional);
// On a shuffle or a queue that mixes the session's seed into its own.
inline constexpr Attr<bool> kPerSessionAttr("per_session", false);

bool IsHiddenVariable(const Node& node);

Variable AddRandomState(NodeStore& store, Location location);
bool IsRandomState(const Node& node);

// The u64 seed of the imported random ops that have none of their own. A graph has one such
// variable, which is added when first asked for. Each session gives it a value, whatever its
// initial one: the user's seed, or else a fresh one.
Variable SessionSeed(NodeStore& store, Location location);
bool IsSessionSeed(const Node& node);
uint64_t NewSessionSeed(const NodeStore& store);
// Records the user's seed as a node, so that copies and saved files of the graph keep it. Does
// nothing to a graph that has no session seed.
void FixSessionSeed(NodeStore& store, uint64_t seed);
// Whether `node` is the session seed of a graph whose user has set none.
bool IsFreshSeed(const Node& node);

// A variable, yet to be added, that says whether `tested` has a value. The session keeps it up to
// date, and it is never saved.
Node TestOf(const Node& tested);
// Null if `node` is no such test.
const Node* TestedVariable(const Node& node);

}  // namespace sluice
