#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Where an image is so small that every window covers all of it, the other taps meet only padding.
// What is left is a dense layer, whose weights are a view of the filter. Null, with no op made,
// unless the convolution has this form and would be faster so.
mlir::Value SmallImagesAsMatMul(ir::ConvolutionOp op, ir::TensorBuilder& build);

// A 3×3 filter that is dilated so far that most of its outer taps fall in the padding, as in a
// pyramid of atrous convolutions. Each tap is a matmul over just the pixels for which it falls
// inside.
mlir::Value DilatedByTaps(ir::ConvolutionOp op, ir::TensorBuilder& build);

}  // namespace sluice::cpu
