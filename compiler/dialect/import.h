#pragma once

#include "compiler/specialize/specialization.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace sluice::ir {

// A module with one function, from the feeds and the variables to `Specialization::Results`.
// Broadcasting becomes explicit.
mlir::OwningOpRef<mlir::ModuleOp> Import(mlir::MLIRContext& context, const Specialization& graph);

}  // namespace sluice::ir
