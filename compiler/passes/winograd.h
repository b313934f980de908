// Winograd's minimal filtering (Lavin and Gray, "Fast algorithms for convolutional neural
// networks"). An m x m tile of an r x r convolution takes (m + r - 1)^2 products for each pair of
// channels, not r^2 m^2, and so does each of its gradients.
//
// It rounds to about 1e-6 of a tile's largest result with a window of 3, and 1e-5 with one of 5. A
// NaN or a huge value would spoil a whole tile, so `winograd_output` checks each, and can fall back
// on the direct form.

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

// Whether a convolution, or one of its gradients, has the form, with a window of 3 or 5.
template <typename Op>
bool HasWinogradForm(Op op, llvm::ArrayRef<int64_t> filter) {
  return DTypeOf(op) == kF32 && op.getGroups() == 1 && op.getStrides().equals({1, 1}) &&
         op.getDilations().equals({1, 1}) && filter[0] == filter[1] &&
         (filter[0] == 3 || filter[0] == 5);
}

// Whether the transform of a filter can be made once, and not in every run.
bool IsReadOnly(mlir::Value weights);

inline int64_t WinogradPoints(int64_t tile, int64_t window = 3) {
  return (tile + window - 1) * (tile + window - 1);
}
// How many tiles cover a convolution's result.
Size WinogradTiles(mlir::Value result, int64_t tile);

// `images` with `low` zeros before them, and after them enough for whole tiles of `result` to be
// made with windows of this size.
mlir::Value PadToTiles(mlir::Value images, llvm::ArrayRef<int64_t> low, mlir::Value result,
                       int64_t tile, int64_t window, TensorBuilder& build);
// [points, ...] from the taps [window^2, ...].
mlir::Value TransformFilter(mlir::Value taps, int64_t tile, TensorBuilder& build);

}  // namespace sluice::ir
