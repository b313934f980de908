#pragma once

#include "compiler/dialect/dialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::cpu {

// A group or instance norm is written on a view with an axis for the group. Where channels come
// last in memory, a group is a few lanes of every pixel, which no loop reads well. This rewrites
// such a norm on whole pixels: its statistics are taken by channel and only then by group, and are
// spread over the channels again before they meet the image.
void NormalizeGroupsByChannel(mlir::func::FuncOp function);

}  // namespace sluice::cpu
