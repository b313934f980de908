// The CPU's choice of the forms in passes/winograd.h, and their packed products.

#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// On a function whose batch is so many times that of another, with which it must share its packed
// filters. The size of tile decides their form, so it is chosen as for that other function.
inline constexpr const char* kBatchMultipleAttribute = "sluice.batch_multiple";

// Each is null, with no op made, unless the op has this form and would be faster so.
mlir::Value AsWinograd(ir::ConvolutionOp op, ir::TensorBuilder& build, const Target& target);
mlir::Value AsWinograd(ir::ConvolutionInputGradientOp op, ir::TensorBuilder& build,
                       const Target& target);
mlir::Value AsWinograd(ir::ConvolutionFilterGradientOp op, ir::TensorBuilder& build,
                       const Target& target);

}  // namespace sluice::cpu
