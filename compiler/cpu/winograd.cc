#include "compiler/cpu/winograd.h"

#include <cmath>
#include <numeric>

#include "compiler/codegen/reads.h"
#include "compiler/cpu/kernels/tiling.h"
#include "compiler/cpu/packing.h"
#include "compiler/dialect/bridge.h"
#include "compiler/passes/winograd.h"
#include "core/weight.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using ir::SizeAt;
using ir::SizesOf;
using ir::TensorBuilder;

// With fewer, the products are too short to run at full speed.
constexpr int64_t kMinChannels = 16;
// For each vector that a transform writes or reads, which is seldom in the nearer caches.
constexpr double kTransformCycles = 12;
// For each vector of a transformed filter, which is written once and read once. That takes twice
// as long if the filter's points overflow a thread's share of the last cache.
constexpr double kFilterTransformCycles = 14;
constexpr int64_t kCachedBytes = 4 << 20;
// Weights are used once a run, and so come from memory, which all threads share.
constexpr double kWeightBytesPerCycle = 5;
constexpr double kRequiredGain = 1.1;
// Addresses this far apart compete for one set of the nearest cache.
constexpr int64_t kCacheWayBytes = 4096;
constexpr int64_t kManyTiles = 32;

// What the cost model takes an open height or width to be.
constexpr int64_t kUsualExtent = 28;

Size RoundUp(Size count, int64_t unit) { return CeilDiv(count, unit) * unit; }

int64_t RoughTiles(mlir::Value images, int64_t tile) {
  int64_t tiles = symbolic::SizeSpace::Classify(SizeAt(images, 0));
  for (const Size extent : {SizeAt(images, 1), SizeAt(images, 2)})
    tiles *= llvm::divideCeilSigned(extent.is_constant() ? extent.example() : kUsualExtent, tile);
  return tiles;
}

bool IsConstantOfIntegers(mlir::Value filter) {
  const std::optional<Tensor> constant = ir::ConstantValue(codegen::SourceOf(filter));
  if (!constant) return false;
  const Tensor elements = Weight::Peek(*constant);
  return std::ranges::all_of(elements.data<float>(), [](float x) { return x == std::floor(x); });
}

// A convolution, whichever of its three tensors is wanted. Each is transformed in the same way for
// both purposes that it serves, so a training step makes that transform once.
class Winograd {
 public:
  template <typename Op>
  Winograd(Op op, mlir::Value input, mlir::Value filter, mlir::Value result, TensorBuilder& build,
           const Target& target)
      : op_(op),
        input_(input),
        filter_(filter),
        result_(result),
        low_(op.getLow()),
        build_(build),
        target_(target) {
    const llvm::ArrayRef<int64_t> sizes = DimsOf(filter);
    if (!ir::HasWinogradForm(op, sizes) || std::min(sizes[2], sizes[3]) < kMinChannels) return;
    if (IsConstantOfIntegers(filter)) return;  // Every tile would fall back.
    window_ = sizes[0];
    inputs_ = sizes[2];
    outputs_ = sizes[3];
    tile_ = std::ranges::min({1, 2, 4}, {}, [&](int64_t tile) { return Cycles(tile); });
  }

  bool pays() const { return tile_ > 1; }

  // Whether a convolution back over the input would have half as many tiles again.
  bool Shrinks() const { return 2 * RoughTiles(input_, tile_) >= 3 * RoughTiles(result_, tile_); }

  mlir::Value Result() {
    return build_.Make<ir::WinogradOutputOp>(
        SizesOf(result_), TimesFilter(TransformedInput(), filter_), PaddedInput(), filter_, tile_);
  }

  // Each tile gives a share to all the pixels that it was made from.
  mlir::Value InputGradient() {
    const mlir::Value gradient =
        build_.Slice(TransformedResult(), {0, 0, 0}, {points(), StoredTiles(), outputs_});
    const mlir::Value turned = build_.Transpose(filter_, {0, 1, 3, 2});
    const mlir::Value flipped = build_.Make<ir::SliceOp>(
        DimsOf(turned), turned, Dims{window_ - 1, window_ - 1, 0, 0}, Dims{-1, -1, 1, 1});
    const Size batch = SizesOf(input_)[0];
    const Size down = Covered(1) / tile_;
    const Size across = Covered(2) / tile_;
    // What lies beyond the result has only zeros to share.
    const Sizes beyond = {0, Covered(1) - SizesOf(result_)[1], Covered(2) - SizesOf(result_)[2], 0};
    mlir::Value sums = build_.Make<ir::WinogradOutputOp>(
        {batch, (down * side()) - beyond[1], (across * side()) - beyond[2], inputs_},
        TimesFilter(gradient, turned), TilesApart(), flipped, tile_, /*to_input=*/true);
    sums = build_.Pad(sums, Dims(4), beyond);
    Sizes dims = {batch, down, side(), across, side(), inputs_};
    sums = build_.Reshape(sums, dims);
    for (const int64_t axis : {1, 2}) {
      dims.erase(dims.begin() + axis);
      dims[axis] = Covered(axis) + window_ - 1;
      sums = build_.Make<ir::OverlapAddOp>(dims, sums, axis, dims[axis].example(), tile_, 1);
    }
    return build_.Slice(sums, {0, low_[0], low_[1], 0}, SizesOf(input_));
  }

  mlir::Value FilterGradient() {
    const mlir::Value gradient = TransformedResult();
    const int64_t width = ResultPanelWidth();
    const mlir::Value panels = build_.Transpose(
        build_.Reshape(gradient, {points(), StoredTiles(), SizeAt(gradient, 2) / width, width}),
        {0, 2, 1, 3});
    const mlir::Value products = build_.Make<ir::PackedMatMulOp>(
        {points(), inputs_, outputs_}, build_.Transpose(TransformedInput(), {0, 2, 1}), panels,
        /*unpacked=*/true);
    // Each input channel's products are one tile, and so one image, whose channels are the batch.
    const mlir::Value by_input = build_.Make<ir::WinogradOutputOp>(
        {inputs_, window_, window_, outputs_}, products,
        build_.Transpose(PaddedInput(), {3, 1, 2, 0}), build_.Transpose(result_, {1, 2, 0, 3}),
        tile_, /*to_input=*/false, /*to_filter=*/true);
    return build_.Transpose(by_input, {1, 2, 0, 3});
  }

 private:
  int64_t side() const { return tile_ + window_ - 1; }
  int64_t points() const { return side() * side(); }
  // The result's extent, in whole tiles.
  Size Covered(int64_t axis) const { return RoundUp(SizeAt(result_, axis), tile_); }

  // A tile of one stands for the direct form.
  double Cycles(int64_t tile) const {
    const int64_t lanes = target_.Lanes(kF32);
    const auto vectors = [&](int64_t channels) {
      return static_cast<double>(llvm::divideCeilSigned(channels, lanes));
    };
    const auto multiple =
        op_->getParentOfType<mlir::func::FuncOp>()->getAttrOfType<mlir::IntegerAttr>(
            kBatchMultipleAttribute);
    const auto points = static_cast<double>(ir::WinogradPoints(tile, window_));
    const double tiles = static_cast<double>(RoughTiles(result_, tile)) /
                         static_cast<double>(multiple ? multiple.getInt() : 1);
    const double each_point = static_cast<double>(inputs_) * vectors(outputs_);
    const double weights = points * each_point;
    const double products = weights * tiles / target_.VectorMultiplyAddsPerCycle();
    const double fetch = target_.vector_bytes / kWeightBytesPerCycle;
    if (tile == 1) return (products + (weights * fetch)) / kRequiredGain;
    // A filter that is transformed in each run is fetched as it is.
    const bool is_read_only = filter_.getDefiningOp() != op_ && ir::IsReadOnly(filter_);
    const auto taps = static_cast<double>(window_ * window_);
    const double transform =
        kFilterTransformCycles * (weights * target_.vector_bytes > kCachedBytes ? 2 : 1);
    const double filter =
        is_read_only ? weights * fetch : (taps * each_point * fetch) + (weights * transform);
    return products + filter +
           (points * tiles * (vectors(inputs_) + vectors(outputs_)) * kTransformCycles);
  }

  // With a spare one, the points of a tile do not all fall into one set of the cache.
  Size SpareTiles() const {
    const Size tiles = ir::WinogradTiles(result_, tile_);
    const Size offset = tiles * (std::gcd(inputs_, outputs_) * SizeOf(kF32)) % kCacheWayBytes;
    return Smaller(tiles / kManyTiles, 1) * (1 - Smaller(offset, 1));
  }
  Size StoredTiles() const { return ir::WinogradTiles(result_, tile_) + SpareTiles(); }

  mlir::Value PaddedInput() {
    return ir::PadToTiles(input_, low_, result_, tile_, window_, build_);
  }
  mlir::Value InWholeTiles(mlir::Value result) {
    return ir::PadToTiles(result, {0, 0}, result, tile_, 1, build_);
  }

  mlir::Value TransformedInput() {
    return build_.Make<ir::WinogradInputOp>({points(), StoredTiles(), inputs_}, PaddedInput(),
                                            tile_);
  }

  // The result's tiles, with so many zeros around each that no window reaches two.
  mlir::Value TilesApart() {
    const Size batch = SizesOf(result_)[0];
    const Size down = Covered(1) / tile_;
    const Size across = Covered(2) / tile_;
    const int64_t gap = window_ - 1;
    mlir::Value tiles =
        build_.Reshape(InWholeTiles(result_), {batch, down, tile_, across, tile_, outputs_});
    tiles = build_.Pad(tiles, {0, 0, gap, 0, gap, 0}, {0, 1, 0, 1, 0, 0});
    return build_.Reshape(tiles, {batch, (down + 1) * side(), (across + 1) * side(), outputs_});
  }

  int64_t ResultPanelWidth() const {
    return PanelWidth(target_, kF32, RoughTiles(result_, tile_), outputs_);
  }

  // Its channels make whole panels.
  mlir::Value TransformedResult() {
    const int64_t channels = RoundUp(outputs_, ResultPanelWidth());
    const mlir::Value padded = build_.Pad(result_, Dims(4), {0, 0, 0, channels - outputs_});
    return build_.Make<ir::WinogradGradientOp>({points(), StoredTiles(), channels},
                                               InWholeTiles(padded), tile_);
  }

  // The transform treats all channels alike, so they are packed first.
  mlir::Value TransformedPanels(mlir::Value filter) {
    const mlir::Value taps =
        build_.Reshape(filter, {window_ * window_, DimsOf(filter)[2], DimsOf(filter)[3]});
    return ir::TransformFilter(Panels(taps, build_, target_), tile_, build_);
  }

  mlir::Value TimesFilter(mlir::Value tiles, mlir::Value filter) {
    return build_.Make<ir::PackedMatMulOp>({points(), StoredTiles(), DimsOf(filter).back()}, tiles,
                                           TransformedPanels(filter), /*unpacked=*/false,
                                           /*by_rows=*/true);
  }

  mlir::Operation* op_;
  // One of these is the op's own result, and serves only for its sizes.
  mlir::Value input_;
  mlir::Value filter_;
  mlir::Value result_;
  llvm::ArrayRef<int64_t> low_;
  TensorBuilder& build_;
  const Target& target_;
  int64_t window_ = 0;
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  int64_t tile_ = 1;
};

}  // namespace

mlir::Value AsWinograd(ir::ConvolutionOp op, TensorBuilder& build, const Target& target) {
  Winograd winograd(op, op.getInput(), op.getFilter(), op, build, target);
  return winograd.pays() ? winograd.Result() : nullptr;
}

// Unless it shrinks the image, it is better as a convolution back, which has no shares to add.
mlir::Value AsWinograd(ir::ConvolutionInputGradientOp op, TensorBuilder& build,
                       const Target& target) {
  Winograd winograd(op, op, op.getFilter(), op.getGradient(), build, target);
  return winograd.pays() && winograd.Shrinks() ? winograd.InputGradient() : nullptr;
}

mlir::Value AsWinograd(ir::ConvolutionFilterGradientOp op, TensorBuilder& build,
                       const Target& target) {
  Winograd winograd(op, op.getInput(), op, op.getGradient(), build, target);
  return winograd.pays() ? winograd.FilterGradient() : nullptr;
}

}  // namespace sluice::cpu
