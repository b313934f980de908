#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// If `value` is just a graph's `Weight` in another order, and is its only use, that weight gives up
// its own elements for `packed`, which are those of `value`, perhaps in a narrower type.
void ReplaceOriginal(mlir::Value value, const Tensor& packed);

}  // namespace sluice::ir
