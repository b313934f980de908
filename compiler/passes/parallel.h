// How a compilation shares its work, and where it may stop.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "mlir/IR/MLIRContext.h"

namespace sluice::ir {

// Throws if the run is interrupted, the process is exiting, or memory is about to run out. LLVM and
// MLIR are built without exceptions, so no frame of theirs may be on the stack.
void CheckMayContinue();

// Calls `body` on [0, count), with as many of the dialect's threads as can be started. The first
// exception is thrown again here.
void InParallel(mlir::MLIRContext* context, size_t count, llvm::function_ref<void(size_t)> body);

}  // namespace sluice::ir
