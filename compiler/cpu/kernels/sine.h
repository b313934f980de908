#pragma once

#include "compiler/cpu/kernels/kernel_builder.h"

namespace sluice::cpu {

// The sine or cosine of f32, within two units in the last place. Only for lanes that are huge, or
// not finite, does the code take the result of `exactly`.
mlir::Value EmitSine(KernelBuilder& k, mlir::Value x, bool is_cosine,
                     llvm::function_ref<mlir::Value()> exactly);

}  // namespace sluice::cpu
