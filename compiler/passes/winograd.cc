#include "compiler/passes/winograd.h"

#include <cmath>

namespace sluice::ir {
namespace {

constexpr int64_t kWindow = 3;
constexpr int64_t kTaps = kWindow * kWindow;
// With fewer, the products are too short to run at full speed.
constexpr int64_t kMinChannels = 32;
constexpr int kMaxOpsBehindWeights = 64;

template <typename Op>
bool Suits(Op op, llvm::ArrayRef<int64_t> filter) {
  return DTypeOf(op) == kF32 && op.getGroups() == 1 && op.getStrides().equals({1, 1}) &&
         op.getDilations().equals({1, 1}) && filter[0] == kWindow && filter[1] == kWindow &&
         std::min(filter[2], filter[3]) >= kMinChannels;
}

// Both axes at once, as one small matrix [1, points, taps].
mlir::Value FilterMatrix(int64_t tile, TensorBuilder& build) {
  const WinogradTransforms::Matrix one_axis = WinogradTransforms(tile).filter;
  std::vector<float> both_axes;
  for (const std::vector<double>& down : one_axis) {
    for (const std::vector<double>& across : one_axis) {
      for (int64_t tap = 0; tap < kTaps; ++tap)
        both_axes.push_back(static_cast<float>(down[tap / kWindow] * across[tap % kWindow]));
    }
  }
  return build.Constant(Tensor::Of({1, WinogradPoints(tile), kTaps}, both_axes));
}

mlir::Value MixFirstAxis(mlir::Value matrix, mlir::Value x, TensorBuilder& build) {
  Dims dims = DimsOf(x);
  const int64_t each = NumElements(x) / dims[0];
  const mlir::Value rows = build.Reshape(x, {1, dims[0], each});
  dims[0] = DimsOf(matrix)[1];
  return build.Reshape(build.Make<MatMulOp>({1, dims[0], each}, matrix, rows), dims);
}

// What has to follow images for whole tiles of `result` to be made from them, with `margin` around.
Dims PaddingToFill(mlir::Value images, llvm::ArrayRef<int64_t> low, mlir::Value result,
                   int64_t tile, int64_t margin) {
  const auto high = [&](int axis) {
    return (llvm::divideCeilSigned(DimsOf(result)[axis + 1], tile) * tile) + margin - low[axis] -
           DimsOf(images)[axis + 1];
  };
  return {0, high(0), high(1), 0};
}

}  // namespace

// By Toom and Cook's construction: evaluation at these points and at infinity, and interpolation.
WinogradTransforms::WinogradTransforms(int64_t tile) : output(tile) {
  // Nearer to 1 than the usual 2 and -2, which keeps the coefficients, and so the errors, small.
  const std::vector<double> points =
      tile == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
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
    for (int64_t tap = 0; tap < kWindow; ++tap)
      filter.back().push_back(raised(tap, kWindow) / scale);
    for (int64_t i = 0; i < tile; ++i) output[i].push_back(raised(i, tile));
  }
}

bool SuitsWinograd(ConvolutionOp op) { return Suits(op, DimsOf(op.getFilter())); }

bool SuitsWinograd(ConvolutionFilterGradientOp op) { return Suits(op, DimsOf(op)); }

bool IsSteady(mlir::Value weights) {
  llvm::SetVector<mlir::Value> behind;
  behind.insert(weights);
  for (size_t i = 0; i < behind.size(); ++i) {
    if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(behind[i])) {
      auto function = mlir::dyn_cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp());
      if (!function || !function.getArgAttr(argument.getArgNumber(), kSteadyAttribute))
        return false;
      continue;
    }
    mlir::Operation* op = behind[i].getDefiningOp();
    if (op->getNumRegions() > 0 || i > kMaxOpsBehindWeights) return false;
    behind.insert(op->operand_begin(), op->operand_end());
  }
  return true;
}

int64_t WinogradTiles(mlir::Value result, int64_t tile) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(result);
  return dims[0] * llvm::divideCeilSigned(dims[1], tile) * llvm::divideCeilSigned(dims[2], tile);
}

mlir::Value TransformInput(mlir::Value input, llvm::ArrayRef<int64_t> low, mlir::Value result,
                           int64_t tile, TensorBuilder& build) {
  const mlir::Value padded = build.Pad(input, {0, low[0], low[1], 0},
                                       PaddingToFill(input, low, result, tile, kWindow - 1));
  return build.Make<WinogradInputOp>(
      {WinogradPoints(tile), WinogradTiles(result, tile), DimsOf(input)[3]}, padded, tile);
}

mlir::Value TransformFilter(mlir::Value taps, int64_t tile, TensorBuilder& build) {
  return MixFirstAxis(FilterMatrix(tile, build), taps, build);
}

mlir::Value TransformGradient(mlir::Value gradient, int64_t tile, TensorBuilder& build) {
  const mlir::Value padded =
      build.Pad(gradient, {0, 0, 0, 0}, PaddingToFill(gradient, {0, 0}, gradient, tile, 0));
  return build.Make<WinogradGradientOp>(
      {WinogradPoints(tile), WinogradTiles(gradient, tile), DimsOf(gradient)[3]}, padded, tile);
}

mlir::Value TapsFromPoints(mlir::Value points, int64_t tile, TensorBuilder& build) {
  return MixFirstAxis(build.Transpose(FilterMatrix(tile, build), {0, 2, 1}), points, build);
}

}  // namespace sluice::ir
