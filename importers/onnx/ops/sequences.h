// Sequences and optional values. A recorded one has the element type of its tensors. Once
// specialised, a sequence is a growable `List`, and an optional value is a `List` of one element or
// of none that cannot grow, so that a branch can decide which. A tensor may stand for an optional
// value that is present.

#pragma once

#include "frontend/op_def.h"
#include "ops/lists/list.h"

namespace sluice::onnx {

// A model's input that is empty unless a tensor is fed for it. It has the attribute `dtype`.
const OpDef& OptionalInputOp();

// These are for expansions.
Value EmptySequence(NodeStore& store, DType dtype);
// Throws unless it is a sequence.
List SequenceOf(Value value);
// The position is an integer scalar, which may count from the end.
Value SequenceElement(Value sequence, Value position);
Value Appended(Value sequence, Value element);

}  // namespace sluice::onnx
