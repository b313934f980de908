#pragma once

#include "frontend/op_def.h"

namespace sluice::onnx {

// As ONNX's `Cast`, which also spells numbers and reads them.
Value Converted(const Expansion& op, Value x, DType dtype);

}  // namespace sluice::onnx
