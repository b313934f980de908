// Weights whose values all fit a narrower type are stored in it. That loses nothing, and a kernel
// that waits for memory runs so many times as fast.

#pragma once

#include <optional>
#include <span>

#include "compiler/dialect/dialect.h"
#include "compiler/passes/lazy_tensor.h"

namespace sluice::ir {

// Whether it is large f32 panels, all of whose users would widen them as they read.
bool MayBeNarrow(mlir::Value weight);

// Such panels in the first of `types` that holds each element exactly. Those may be i8, bf16 and
// f16.
std::optional<Tensor> Narrowed(const LazyTensor& panels, std::span<const DType> types);

}  // namespace sluice::ir
