#include "compiler/cpu/small_images.h"

#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

// With fewer, the time goes on reading weights, and each pixel of the result reads its own.
constexpr int64_t kImagesWorthMoreWeights = 8;

}  // namespace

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
