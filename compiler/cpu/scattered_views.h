#pragma once

#include "compiler/cpu/kernels/target.h"
#include "compiler/dialect/dialect.h"

namespace sluice::cpu {

// Copies the views that are read many times over and make poor use of the caches: a gather's table
// whose rows lie across memory, and the keys and values of one head among many.
void LayOutScatteredViews(mlir::func::FuncOp function, const Target& target);

}  // namespace sluice::cpu
