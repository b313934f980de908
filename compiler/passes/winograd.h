// Winograd's minimal filtering (Lavin and Gray, "Fast algorithms for convolutional neural
// networks"). An m x m tile of a 3 x 3 convolution takes (m + 2)^2 products for each pair of
// channels, not 9 m^2.
//
// It rounds differently, to about 1e-6 of the largest result, and a NaN or an infinity reaches its
// whole tile.

#pragma once

#include <vector>

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Along one axis, results = output * ((filter * taps) . (input * elements)).
struct WinogradTransforms {
  using Matrix = std::vector<std::vector<double>>;

  explicit WinogradTransforms(int64_t tile);

  Matrix input;
  Matrix filter;
  Matrix output;
};

// Whether a convolution, or the gradient of its filter, has the form for it, and enough channels.
bool SuitsWinograd(ConvolutionOp op);
bool SuitsWinograd(ConvolutionFilterGradientOp op);

// Whether the transform of a filter can be made once, and not in every run.
bool IsSteady(mlir::Value weights);

inline int64_t WinogradPoints(int64_t tile) { return (tile + 2) * (tile + 2); }
// How many tiles cover a convolution's result.
int64_t WinogradTiles(mlir::Value result, int64_t tile);

// [points, tiles, channels], from a convolution's input, its low padding and its result.
mlir::Value TransformInput(mlir::Value input, llvm::ArrayRef<int64_t> low, mlir::Value result,
                           int64_t tile, TensorBuilder& build);
// [points, ...] from the taps [9, ...].
mlir::Value TransformFilter(mlir::Value taps, int64_t tile, TensorBuilder& build);

// The adjoints of the transforms of the output and of the filter, for the filter's gradient.
mlir::Value TransformGradient(mlir::Value gradient, int64_t tile, TensorBuilder& build);
mlir::Value TapsFromPoints(mlir::Value points, int64_t tile, TensorBuilder& build);

}  // namespace sluice::ir
