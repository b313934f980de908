// Loops that can run at the same time, such as the two directions of a recurrent layer.

#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// Brings loops together that neither depend on one another nor have effects whose order could be
// seen. It runs just before `PlanMemory`, which then lets them share no memory.
void GroupConcurrentLoops(mlir::func::FuncOp function);

// Whether the op is a loop in the same group as the op before it. Null is not.
bool JoinsPreviousLoop(mlir::Operation* op);

}  // namespace sluice::ir
