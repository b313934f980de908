// Loads and stores at symbolic offsets, as scalars, contiguous vectors, or gathers and scatters.

#pragma once

#include "compiler/cpu/kernels/kernel_builder.h"

namespace sluice::cpu {

// Where a guard fails, the result is arbitrary and nothing outside the buffer is read.
mlir::Value Load(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
                 const Guards& guards = {});

void Store(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
           mlir::Value value);

// Asks for the line `bytes` past `address` to be brought into L2. It need not be mapped.
void Prefetch(KernelBuilder& k, mlir::Value address, mlir::Value bytes);

}  // namespace sluice::cpu
