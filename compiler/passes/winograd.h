// Winograd's minimal filtering (Lavin and Gray, "Fast algorithms for convolutional neural
// networks"). An m x m tile of an r x r convolution takes (m + r - 1)^2 products for each pair of
// channels, not r^2 m^2, and so does each of its gradients.
//
// It rounds differently, to about 1e-6 of the largest result with a window of 3 and 1e-5 with one
// of 5, and a NaN or an infinity reaches its whole tile.

#pragma once

#include <vector>

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Along one axis, results = output * ((filter * taps) . (input * elements)).
struct WinogradTransforms {
  using Matrix = std::vector<std::vector<double>>;

  // tile + window - 1 must be 4, 6 or 8.
  explicit WinogradTransforms(int64_t tile, int64_t window = 3);

  static Matrix Adjoint(const Matrix& matrix);

  Matrix input;
  Matrix filter;
  Matrix output;
};

// Whether a convolution, or the gradient of its filter, has a window of 3 and the form for it, and
// enough channels for a GPU.
bool SuitsWinograd(ConvolutionOp op);
bool SuitsWinograd(ConvolutionFilterGradientOp op);

// Whether it has the form, with a window of 3 or 5.
template <typename Op>
bool HasWinogradForm(Op op, llvm::ArrayRef<int64_t> filter) {
  return DTypeOf(op) == kF32 && op.getGroups() == 1 && op.getStrides().equals({1, 1}) &&
         op.getDilations().equals({1, 1}) && filter[0] == filter[1] &&
         (filter[0] == 3 || filter[0] == 5);
}

// Whether the transform of a filter can be made once, and not in every run.
bool IsSteady(mlir::Value weights);

inline int64_t WinogradPoints(int64_t tile, int64_t window = 3) {
  return (tile + window - 1) * (tile + window - 1);
}
// How many tiles cover a convolution's result.
int64_t WinogradTiles(mlir::Value result, int64_t tile);

// [points, tiles, channels], from a convolution's input, its low padding and its result.
mlir::Value TransformInput(mlir::Value input, llvm::ArrayRef<int64_t> low, mlir::Value result,
                           int64_t tile, TensorBuilder& build, int64_t window = 3,
                           int64_t spare_tiles = 0);
// [points, ...] from the taps [window^2, ...].
mlir::Value TransformFilter(mlir::Value taps, int64_t tile, TensorBuilder& build);

// The adjoint of the transform of the output, for the gradients.
mlir::Value TransformGradient(mlir::Value gradient, int64_t tile, TensorBuilder& build,
                              int64_t window = 3, int64_t spare_tiles = 0);

}  // namespace sluice::ir
