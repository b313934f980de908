#pragma once

#include "frontend/value.h"

namespace sluice::onnx {

// As `Pad`, but a negative amount removes elements.
Value PadOrCrop(Value x, const Dims& low, const Dims& high, const Operand& value = 0);

// One position along an axis, which is dropped.
Value At(Value x, int64_t axis, int64_t position);

}  // namespace sluice::onnx
