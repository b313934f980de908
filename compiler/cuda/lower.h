#pragma once

#include "compiler/passes/passes.h"
#include "core/device.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// Leaves only calls of libraries, and ops that have a kernel with work for many threads.
void LowerForCuda(mlir::func::FuncOp function, Rounding rounding);

// Kernels that share no memory can run side by side, which is worth more than this much of it.
inline constexpr ir::MemoryPolicy kMemoryPolicy = {.alignment = kAlignment,
                                                   .unshared_bytes = 512 << 20};

}  // namespace sluice::cuda
