#pragma once

#include "compiler/passes/lazy_tensor.h"

namespace sluice::ir {

// Evaluates a `sluice.packed_matmul` of f32, whose result has the sizes `dims`.
Tensor MultiplyPacked(const Tensor& lhs, const LazyTensor& panels, const Dims& dims);

}  // namespace sluice::ir
