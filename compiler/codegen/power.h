#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// C's `powf`, of operands with equal lanes.
mlir::Value EmitPower(KernelBuilder& k, mlir::Value x, mlir::Value y);

}  // namespace sluice::codegen
