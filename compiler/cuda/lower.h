#pragma once

#include "compiler/passes/passes.h"
#include "core/device.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// Leaves only calls of libraries, and ops that have a kernel with work for many threads.
void LowerForCuda(mlir::func::FuncOp function, Rounding rounding);

}  // namespace sluice::cuda
