#include "compiler/passes/winograd.h"

#include <cmath>

namespace sluice::ir {
namespace {

constexpr int kMaxOpsBehindWeights = 64;

std::vector<double> FinitePoints(int64_t side) {
  if (side == 4) return {0, 1, -1};
  // Nearer to 1 than the usual 2 and -2, which keeps the coefficients, and so the errors, small.
  if (side == 6) return {0, 0.625, -0.625, 1.5, -1.5};
  return {0, 1, -1, 0.5, -0.5, 2, -2};
}

// Both axes at once, as one small matrix [1, points, taps].
mlir::Value FilterMatrix(int64_t tile, int64_t window, TensorBuilder& build) {
  const WinogradTransforms::Matrix one_axis = WinogradTransforms(tile, window).filter;
  const int64_t taps = window * window;
  std::vector<float> both_axes;
  for (const std::vector<double>& down : one_axis) {
    for (const std::vector<double>& across : one_axis) {
      for (int64_t tap = 0; tap < taps; ++tap)
        both_axes.push_back(static_cast<float>(down[tap / window] * across[tap % window]));
    }
  }
  return build.Constant(Tensor::Of({1, WinogradPoints(tile, window), taps}, both_axes));
}

}  // namespace

// By Toom and Cook's construction: evaluation at these points and at infinity, and interpolation.
WinogradTransforms::WinogradTransforms(int64_t tile, int64_t window) : output(tile) {
  const std::vector<double> points = FinitePoints(tile + window - 1);
  for (size_t j = 0; j <= points.size(); ++j) {
    const bool at_infinity = j == points.size();
    std::vector<double>& vanishing = input.emplace_back(points.size() + 1);  // At the other points.
    vanishing[0] = 1;
    double scale = 1;
    for (size_t other = 0; other < points.size(); ++other) {
      if (other == j) continue;
      for (size_t power = points.size() + 1; power-- > 0;) {
        vanishing[power] =
            (power > 0 ? vanishing[power - 1] : 0) - (points[other] * vanishing[power]);
      }
      if (!at_infinity) scale *= points[j] - points[other];
    }
    const auto raised = [&](int64_t power, int64_t count) {
      return at_infinity ? static_cast<double>(power == count - 1) : std::pow(points[j], power);
    };
    filter.emplace_back();
    for (int64_t tap = 0; tap < window; ++tap) filter.back().push_back(raised(tap, window) / scale);
    for (int64_t i = 0; i < tile; ++i) output[i].push_back(raised(i, tile));
  }
}

WinogradTransforms::Matrix WinogradTransforms::Adjoint(const Matrix& matrix) {
  Matrix adjoint(matrix[0].size());
  for (const std::vector<double>& row : matrix) {
    for (size_t column = 0; column < row.size(); ++column) adjoint[column].push_back(row[column]);
  }
  return adjoint;
}

bool IsReadOnly(mlir::Value weights) {
  llvm::SetVector<mlir::Value> behind;
  behind.insert(weights);
  for (size_t i = 0; i < behind.size(); ++i) {
    if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(behind[i])) {
      auto function = mlir::dyn_cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp());
      if (!function || !function.getArgAttr(argument.getArgNumber(), kReadOnlyAttribute))
        return false;
      continue;
    }
    mlir::Operation* op = behind[i].getDefiningOp();
    if (op->getNumRegions() > 0 || i > kMaxOpsBehindWeights) return false;
    behind.insert(op->operand_begin(), op->operand_end());
  }
  return true;
}

Size WinogradTiles(mlir::Value result, int64_t tile) {
  return SizeAt(result, 0) * CeilDiv(SizeAt(result, 1), tile) * CeilDiv(SizeAt(result, 2), tile);
}

mlir::Value PadToTiles(mlir::Value images, llvm::ArrayRef<int64_t> low, mlir::Value result,
                       int64_t tile, int64_t window, TensorBuilder& build) {
  const auto high = [&](int axis) {
    return (CeilDiv(SizeAt(result, axis + 1), tile) * tile) + window - 1 - low[axis] -
           SizeAt(images, axis + 1);
  };
  return build.Pad(images, {0, low[0], low[1], 0}, {0, high(0), high(1), 0});
}

mlir::Value TransformFilter(mlir::Value taps, int64_t tile, TensorBuilder& build) {
  Dims dims = DimsOf(taps);
  const mlir::Value matrix = FilterMatrix(tile, std::lround(std::sqrt(dims[0])), build);
  const int64_t each = NumElements(taps) / dims[0];
  const mlir::Value rows = build.Reshape(taps, {1, dims[0], each});
  dims[0] = DimsOf(matrix)[1];
  return build.Reshape(build.Make<MatMulOp>({1, dims[0], each}, matrix, rows), dims);
}

}  // namespace sluice::ir
