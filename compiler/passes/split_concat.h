#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// A concatenation of many parts as one of groups of them, as a kernel has code for each part. It is
// a rewrite in the sense of patterns.h.
mlir::Value SplitConcat(ConcatOp op, TensorBuilder& build);

}  // namespace sluice::ir
