#pragma once

#include "frontend/value.h"

namespace sluice::onnx {

// NumPy's `matmul`: as `MatMul`, but either operand may be a vector.
Value MatrixProduct(Value a, Value b);

}  // namespace sluice::onnx
