#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/tensor_builder.h"
#include "core/device.h"

namespace sluice::cpu {

// Rewrites contractions and long reductions into the forms that the CPU has kernels for. Packing
// and im2col are written as ordinary views, so that later passes fold them when they are constant
// and fuse them when they are not. The only convolutions left are those of the depthwise kernel.
void LowerForCpu(mlir::func::FuncOp function, const Target& target, Rounding rounding);

}  // namespace sluice::cpu
