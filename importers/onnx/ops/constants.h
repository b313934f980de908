#pragma once

#include "frontend/attributes.h"

namespace sluice::onnx {

// The tensor of a `Constant` node, whichever attribute holds it.
Tensor ConstantValue(const Attributes& attributes);

}  // namespace sluice::onnx
