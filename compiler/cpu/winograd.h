// Winograd's minimal filtering (Lavin and Gray, "Fast algorithms for convolutional neural
// networks"). An m x m tile of a 3 x 3 convolution takes (m + 2)^2 products for each pair of
// channels, not 9 m^2.
//
// It rounds differently, to about 1e-6 of the largest result, and a NaN or an infinity reaches its
// whole tile.

#pragma once

#include <vector>

#include "compiler/cpu/target.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// On a function whose batch is so many times that of another, with which it must share its packed
// filters. The size of tile decides their form, so it is chosen as for that other function.
inline constexpr const char* kBatchMultipleAttribute = "sluice.batch_multiple";

// Along one axis, results = output * ((filter * taps) . (input * elements)).
struct WinogradTransforms {
  using Matrix = std::vector<std::vector<double>>;

  explicit WinogradTransforms(int64_t tile);

  Matrix input;
  Matrix filter;
  Matrix output;
};

// Null, with no op made, unless the convolution has this form and would be faster so.
mlir::Value AsWinograd(ir::ConvolutionOp op, ir::TensorBuilder& build, const Target& target);

}  // namespace sluice::cpu
