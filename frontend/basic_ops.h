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
const OpDef& IdentityOp();
// See `NodeStore::AddArgument`.
const OpDef& ArgumentOp();

}  // namespace sluice
