#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Padding for the windows of an image with few channels, in a form that fills whole vectors and not
// one pixel of each. Null for any other padding.
mlir::Value PadAlongRows(ir::PadOp op, ir::TensorBuilder& build);

}  // namespace sluice::cpu
