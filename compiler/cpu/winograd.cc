#include "compiler/cpu/winograd.h"

#include "compiler/cpu/lower.h"
#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

// For each vector that a transform writes or reads, which is seldom in the nearer caches.
constexpr double kTransformCycles = 8;
// Weights are used once a run, and so come from memory.
constexpr double kWeightBytesPerCycle = 4;
constexpr double kRequiredGain = 1.15;

// The size of tile that takes the fewest cycles. One stands for the direct form.
int64_t BestTile(ir::ConvolutionOp op, const Target& target) {
  const auto inputs = static_cast<double>(DimsOf(op.getInput()).back());
  const auto outputs = static_cast<double>(DimsOf(op).back());
  const double lanes = target.Lanes(kF32);
  const bool is_steady = ir::IsSteady(op.getFilter());
  const auto multiple = op->getParentOfType<mlir::func::FuncOp>()->getAttrOfType<mlir::IntegerAttr>(
      kBatchMultipleAttribute);
  const auto cycles = [&](int64_t tile) {
    const double points = static_cast<double>(ir::WinogradPoints(tile));
    const auto tiles = static_cast<double>(ir::WinogradTiles(op, tile)) /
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

}  // namespace

mlir::Value AsWinograd(ir::ConvolutionOp op, ir::TensorBuilder& build, const Target& target) {
  const int64_t tile = ir::SuitsWinograd(op) ? BestTile(op, target) : 1;
  if (tile == 1) return nullptr;
  const llvm::ArrayRef<int64_t> filter = DimsOf(op.getFilter());
  // The transform treats all channels alike, so they are packed first.
  const mlir::Value taps =
      build.Reshape(op.getFilter(), {filter[0] * filter[1], filter[2], filter[3]});
  const mlir::Value weights = ir::TransformFilter(Panels(taps, build, target), tile, build);
  const mlir::Value tiles = ir::TransformInput(op.getInput(), op.getLow(), op, tile, build);
  const mlir::Value products = build.Make<ir::PackedMatMulOp>(
      {DimsOf(tiles)[0], DimsOf(tiles)[1], filter[3]}, tiles, weights);
  return build.Make<ir::WinogradOutputOp>(DimsOf(op), products, tile);
}

}  // namespace sluice::cpu
