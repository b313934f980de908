#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// The sine or cosine of any f32.
mlir::Value EmitSine(KernelBuilder& k, mlir::Value x, bool is_cosine);

}  // namespace sluice::codegen
