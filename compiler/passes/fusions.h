// What the passes that make and rearrange fusions share.

#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// A fusion that computes `results` with copies of `ops`, which are in order. With no ops, it
// copies.
FusionOp MakeFusion(mlir::OpBuilder& builder, mlir::ValueRange results,
                    llvm::ArrayRef<mlir::Operation*> ops);

// Whether each element of `input` is read only for the same element of the results, before that is
// written. It is also true of the table that a scatter updates, and of what is not read at all.
bool ReadsInStep(FusionOp fusion, mlir::Value input);

// Whether everything that uses the results of `op` comes after `point`, or is `point`.
bool IsUsedOnlyFrom(mlir::Operation* op, mlir::Operation* point);

}  // namespace sluice::ir
