// The ops that the frontend itself makes. The rest are in ops/.

#pragma once

#include "frontend/op_def.h"

namespace sluice {

// Attributes `dtype` and `shape`. In a specialised graph it stands for a feed.
const OpDef& PlaceholderOp();
// The same, with the default as its input.
const OpDef& PlaceholderWithDefaultOp();
// Attribute `value`.
const OpDef& ConstantOp();
// A plain number, `value`, that is to be used as a `dtype`.
const OpDef& NumberOp();
// Throws if that would turn it into an infinity. This is asked only of a new node, as a saved one
// keeps its meaning.
void CheckNumberStaysFinite(const Attributes& attributes);
const OpDef& IdentityOp();
// See `NodeStore::AddArgument`.
const OpDef& ArgumentOp();

}  // namespace sluice
