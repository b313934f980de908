// Kernels that serve any sizes, and that the executor launches of its own accord.

#pragma once

#include "compiler/cuda/kernels/kernel_builder.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// See `Transfer`.
Kernel EmitCopier(mlir::MLIRContext* context);

// See executor/cuda/fallback.h.
Kernel EmitFallback(mlir::MLIRContext* context, const Gemm& gemm);
Kernel EmitFallback(mlir::MLIRContext* context, const Convolution& convolution);

}  // namespace sluice::cuda
