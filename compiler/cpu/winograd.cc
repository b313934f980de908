#include "compiler/cpu/winograd.h"

#include <cmath>

#include "compiler/cpu/lower.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

constexpr int64_t kWindow = 3;
// With fewer, the products are too short to run at full speed.
constexpr int64_t kMinChannels = 32;
// For each vector that a transform writes or reads, which is seldom in the nearer caches.
constexpr double kTransformCycles = 8;
// Weights are used once a run, and so come from memory.
constexpr double kWeightBytesPerCycle = 4;
constexpr double kRequiredGain = 1.15;
constexpr int kMaxOpsBehindWeights = 64;

// Whether its transform can be made once, and not in every run.
bool IsSteady(mlir::Value weights) {
  llvm::SetVector<mlir::Value> behind;
  behind.insert(weights);
  for (size_t i = 0; i < behind.size(); ++i) {
    if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(behind[i])) {
      auto function = mlir::dyn_cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp());
      if (!function || !function.getArgAttr(argument.getArgNumber(), ir::kSteadyAttribute))
        return false;
      continue;
    }
    mlir::Operation* op = behind[i].getDefiningOp();
    if (op->getNumRegions() > 0 || i > kMaxOpsBehindWeights) return false;
    behind.insert(op->operand_begin(), op->operand_end());
  }
  return true;
}

int64_t TilesOf(ir::ConvolutionOp op, int64_t tile) {
  return DimsOf(op)[0] * llvm::divideCeilSigned(DimsOf(op)[1], tile) *
         llvm::divideCeilSigned(DimsOf(op)[2], tile);
}

// The size of tile that takes the fewest cycles. One stands for the direct form.
int64_t BestTile(ir::ConvolutionOp op, const Target& target) {
  const auto inputs = static_cast<double>(DimsOf(op.getInput()).back());
  const auto outputs = static_cast<double>(DimsOf(op).back());
  const double lanes = target.Lanes(kF32);
  const bool is_steady = IsSteady(op.getFilter());
  const auto multiple = op->getParentOfType<mlir::func::FuncOp>()->getAttrOfType<mlir::IntegerAttr>(
      kBatchMultipleAttribute);
  const auto cycles = [&](int64_t tile) {
    const double points = std::pow(tile + kWindow - 1, 2);
    const auto tiles = static_cast<double>(TilesOf(op, tile)) /
                       static_cast<double>(multiple ? multiple.getInt() : 1);
    const double weights = points * inputs * outputs;
    const double products =
        std::max(weights * tiles / (2 * lanes), weights * SizeOf(kF32) / kWeightBytesPerCycle);
    const double transformed =
        (points * tiles * (inputs + outputs)) + (is_steady ? 0 : 2 * weights);
    return tile == 1 ? products / kRequiredGain
                     : products + (transformed / lanes * kTransformCycles);
  };
  return std::ranges::min({1, 2, 4}, {}, cycles);
}

// Both axes at once, as one small matrix. It treats all channels alike, so they are packed first.
mlir::Value TransformFilter(mlir::Value filter, int64_t tile, ir::TensorBuilder& build,
                            const Target& target) {
  const WinogradTransforms::Matrix one_axis = WinogradTransforms(tile).filter;
  std::vector<float> both_axes;
  for (const std::vector<double>& down : one_axis) {
    for (const std::vector<double>& across : one_axis) {
      for (int64_t tap = 0; tap < kWindow * kWindow; ++tap)
        both_axes.push_back(static_cast<float>(down[tap / kWindow] * across[tap % kWindow]));
    }
  }
  const int64_t taps = kWindow * kWindow;
  const int64_t points = std::ssize(both_axes) / taps;
  const mlir::Value panels =
      Panels(build.Reshape(filter, {taps, DimsOf(filter)[2], DimsOf(filter)[3]}), build, target);
  Dims dims = DimsOf(panels);
  const int64_t each = ir::NumElements(panels) / taps;
  dims[0] = points;
  return build.Reshape(
      build.Make<ir::MatMulOp>({1, points, each},
                               build.Constant(Tensor::Of({1, points, taps}, both_axes)),
                               build.Reshape(panels, {1, taps, each})),
      dims);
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

mlir::Value AsWinograd(ir::ConvolutionOp op, ir::TensorBuilder& build, const Target& target) {
  const llvm::ArrayRef<int64_t> filter = DimsOf(op.getFilter());
  if (ir::DTypeOf(op) != kF32 || op.getGroups() != 1 || !op.getStrides().equals({1, 1}) ||
      !op.getDilations().equals({1, 1}) || filter[0] != kWindow || filter[1] != kWindow ||
      std::min(filter[2], filter[3]) < kMinChannels) {
    return nullptr;
  }
  const int64_t tile = BestTile(op, target);
  if (tile == 1) return nullptr;

  const auto high = [&](int axis) {
    return op.getHigh()[axis] + ((tile - (DimsOf(op)[axis + 1] % tile)) % tile);
  };
  const mlir::Value padded =
      build.Pad(op.getInput(), {0, op.getLow()[0], op.getLow()[1], 0}, {0, high(0), high(1), 0});
  const mlir::Value weights = TransformFilter(op.getFilter(), tile, build, target);
  const int64_t points = DimsOf(weights)[0];
  const mlir::Value tiles =
      build.Make<ir::WinogradInputOp>({points, TilesOf(op, tile), filter[2]}, padded, tile);
  const mlir::Value products =
      build.Make<ir::PackedMatMulOp>({points, TilesOf(op, tile), filter[3]}, tiles, weights);
  return build.Make<ir::WinogradOutputOp>(DimsOf(op), products, tile);
}

}  // namespace sluice::cpu
