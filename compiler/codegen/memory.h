// Loads and stores at symbolic offsets, as scalars, contiguous vectors, or gathers and scatters.

#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// Where a guard fails, the result is arbitrary and nothing outside the buffer is read.
mlir::Value Load(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
                 const Guards& guards = {});

void Store(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
           mlir::Value value);

}  // namespace sluice::codegen
