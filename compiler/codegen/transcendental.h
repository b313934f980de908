#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// A primitive such as "exp" or "pow", on f32 or f64 operands with equal lanes. The f32 functions
// that networks use are inline vector code, good to a few units in the last place; exp and sigmoid
// give zero for results below 2e-38. The rest call the device's library, lane by lane.
mlir::Value EmitTranscendental(KernelBuilder& k, llvm::StringRef name, DType dtype,
                               const KernelBuilder::Values& operands);

// A shorter exp, for the weights of a softmax in f32. Results below 1.7e-38 are zero.
mlir::Value EmitExpOfNonPositive(KernelBuilder& k, mlir::Value x);

}  // namespace sluice::codegen
