#include "compiler/cpu/small_images.h"

#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

// With fewer, the time goes on reading weights, and each pixel of the result reads its own.
constexpr int64_t kImagesWorthMoreWeights = 8;
// Images that are filtered so are only a few times as wide. Each tap's products go through memory,
// which takes this many channels to hide.
constexpr int64_t kWideDilation = 6;
constexpr int64_t kChannelsWorthTaps = 128;

// Along one axis, the results that a tap reaches.
struct Reach {
  Size first;
  Size count;
};

// It has at least two, so that an open extent needs no guard. Those beyond its reach see zeros.
Reach ReachOf(int64_t tap, Size extent, int64_t dilation) {
  const Size count = tap == 1 ? extent : Larger(extent, dilation + 2) - dilation;
  return {tap == 0 ? extent - count : Size(), count};
}

bool IsWorthTaps(ir::ConvolutionOp op) {
  const llvm::ArrayRef<int64_t> dilations = op.getDilations();
  const Dims filter = DimsOf(op.getFilter());
  if (dilations.size() != 2 || op.getGroups() != 1 || filter[0] != 3 || filter[1] != 3 ||
      filter[2] < kChannelsWorthTaps || llvm::count(op.getStrides(), 1) != 2 ||
      op.getLow() != dilations || op.getHigh() != dilations || ir::DTypeOf(op) != kF32)
    return false;
  return llvm::all_of(llvm::seq(2), [&](int axis) {
    const Size extent = ir::SizeAt(op, axis + 1);
    return dilations[axis] >= kWideDilation && !Same(extent, 1) &&
           (!extent.is_constant() || extent <= kWideDilation * dilations[axis]);
  });
}

}  // namespace

mlir::Value DilatedByTaps(ir::ConvolutionOp op, ir::TensorBuilder& build) {
  if (!IsWorthTaps(op)) return nullptr;
  const Sizes sizes = ir::SizesOf(op);
  const int64_t down = op.getDilations()[0];
  const int64_t across = op.getDilations()[1];
  const int64_t depth = ir::SizeAt(op.getInput(), 3);
  const Dims margin = {0, down, across, 0};
  const mlir::Value padded = build.Pad(op.getInput(), margin, margin);
  mlir::Value total;
  for (int64_t tap = 0; tap < 9; ++tap) {
    const auto [top, rows] = ReachOf(tap / 3, sizes[1], down);
    const auto [left, columns] = ReachOf(tap % 3, sizes[2], across);
    const Size pixels = sizes[0] * rows * columns;
    const mlir::Value seen =
        build.Slice(padded, {0, top + (tap / 3 * down), left + (tap % 3 * across), 0},
                    {sizes[0], rows, columns, depth});
    const mlir::Value weights =
        build.Slice(op.getFilter(), {tap / 3, tap % 3, 0, 0}, {1, 1, depth, sizes[3]});
    mlir::Value part =
        build.Make<ir::MatMulOp>({1, pixels, sizes[3]}, build.Reshape(seen, {1, pixels, depth}),
                                 build.Reshape(weights, {1, depth, sizes[3]}));
    part = build.Pad(build.Reshape(part, {sizes[0], rows, columns, sizes[3]}), margin, margin);
    part = build.Slice(part, {0, down - top, across - left, 0}, sizes);
    total = total ? build.Binary<ir::AddOp>(total, part) : part;
  }
  return total;
}

mlir::Value SmallImagesAsMatMul(ir::ConvolutionOp op, ir::TensorBuilder& build) {
  const auto spatial_sizes = [](mlir::Value images) {
    const Sizes sizes = ir::SizesOf(images);
    return Sizes(sizes.begin() + 1, sizes.end() - 1);
  };
  if (!AreConstant(spatial_sizes(op.getInput()))) return nullptr;
  const Dims pixels = spatial_sizes(op.getInput());
  const Dims positions = spatial_sizes(op);
  const llvm::ArrayRef<int64_t> window = DimsOf(op.getFilter()).drop_back(2);
  const int64_t spatial = std::ssize(window);
  const Size batch = ir::SizeAt(op, 0);
  if (op.getGroups() != 1 || ir::Product(pixels) >= ir::Product(window)) return nullptr;
  if (ir::Product(pixels) * ir::Product(positions) > ir::Product(window) &&
      (ir::IsReadOnly(op.getFilter()) || batch < kImagesWorthMoreWeights)) {
    return nullptr;
  }
  // Position p sees pixel q through the tap low + q - p * stride.
  Dims first_taps(spatial + 2);
  Dims used = DimsOf(op.getFilter());
  for (int64_t i = 0; i < spatial; ++i) {
    const int64_t travel = (positions[i] - 1) * op.getStrides()[i];
    first_taps[i] = op.getLow()[i] - travel;
    used[i] = travel + pixels[i];
    if (op.getDilations()[i] != 1 || first_taps[i] < 0 || first_taps[i] + used[i] > window[i])
      return nullptr;
  }

  mlir::Value weights = build.Slice(op.getFilter(), first_taps, used);
  Dims starts((2 * spatial) + 2);
  Dims steps(starts.size(), 1);
  Dims order(starts.size());  // [pixels..., inputs, positions..., outputs]
  for (int64_t i = 0; i < spatial; ++i) {
    weights = build.Windows(weights, 2 * i, pixels[i], op.getStrides()[i], 1);
    starts[2 * i] = positions[i] - 1;
    steps[2 * i] = -1;
    order[i] = (2 * i) + 1;
    order[spatial + 1 + i] = 2 * i;
  }
  order[spatial] = 2 * spatial;
  order.back() = (2 * spatial) + 1;
  weights =
      build.Transpose(build.Make<ir::SliceOp>(DimsOf(weights), weights, starts, steps), order);
  const int64_t depth = ir::Product(pixels) * ir::SizeAt(op.getInput(), -1);
  const int64_t columns = ir::Product(positions) * ir::SizeAt(op, -1);
  return build.Reshape(
      build.Make<ir::MatMulOp>({1, batch, columns}, build.Reshape(op.getInput(), {1, batch, depth}),
                               build.Reshape(weights, {1, depth, columns})),
      ir::SizesOf(op));
}

}  // namespace sluice::cpu
