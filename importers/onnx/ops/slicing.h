#pragma once

#include "core/sizes/names.h"
#include "frontend/value.h"

namespace sluice::onnx {

// As `Pad`, but a negative amount removes elements.
Value PadOrCrop(Value x, const Sizes& low, const Sizes& high, const Operand& value = 0);
// One axis, cut short or with zeros added at its end.
Value WithLength(Value x, int64_t axis, Size length);

// One position along an axis, which is dropped.
Value At(Value x, int64_t axis, int64_t position);

// The other axes keep their order.
Value WithAxisMoved(Value x, int from, int to);

}  // namespace sluice::onnx
