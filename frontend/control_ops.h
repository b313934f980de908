// The control-flow ops as they are recorded. The specialiser expands them itself.

#pragma once

#include "frontend/node.h"
#include "frontend/op_def.h"

namespace sluice {

// Its regions are the body, then the condition. `Scan`, the other loop, has only a body; after the
// carried values come its sequences, their elements, and the steps' outputs.
const OpDef& WhileOp();

// Marks a `Scan` that `Vmap` made.
inline constexpr Attr<bool> kVectorizedAttr("vectorized", false);
inline constexpr Attr<bool> kReverseScanAttr("reverse");
inline constexpr Attr<int64_t> kCarriedAttr("carried");

const OpDef& RecomputeOp();

inline size_t CarriedCount(const Node& loop) { return loop.attributes.Get(kCarriedAttr); }

// The region that a bool or an integer picks among `count`. True picks the first.
size_t ChosenBranch(const Tensor& selector, size_t count);

// Throws unless the type may be that of a scalar bool.
void CheckPredicate(const TensorType& type);
// Throws unless a carried value may keep its type and shape.
void CheckCarried(size_t index, const TensorType& initial, const TensorType& next);

}  // namespace sluice
