// Depthwise convolution of images, on vectors of channels. A task is one row of the result. A tile
// is a few neighbouring pixels, whose windows share their loads. Taps that fall in the padding are
// left out: by the loop's bounds above and below, and by code of its own for the tiles at the
// sides.

#include "compiler/codegen/arithmetic.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;

constexpr int64_t kMaxTilePixels = 8;
constexpr int64_t kOpenTilePixels = 4;
// Both bound the code: the width is unrolled, and each tile that touches the padding is written
// out.
constexpr int64_t kMaxWindowWidth = 9;
constexpr int64_t kMaxSidePadding = 16;
// A window's products share one running total.
constexpr int64_t kMaxWindowHeight = 32;

class DepthwiseKernel {
 public:
  DepthwiseKernel(ElementEmitter& elements, ir::ConvolutionOp op)
      : elements_(elements), k_(elements.builder()), op_(op) {}

  KernelWork Emit() {
    const Size rows = result_[0] * result_[1];
    k_.ForTasks(rows, [&](const Index& row) { EmitRow(row); });
    return {.kind = "depthwise",
            .tasks = rows,
            .flops = 2 * ir::TotalSize(op_) * filter_[0] * filter_[1]};
  }

 private:
  struct Row {
    Index number;
    Index top;  // The input row under the window's first.
    Index first_tap;
    Index last_tap;
  };

  void EmitRow(const Index& number) {
    const int64_t dilation = op_.getDilations()[0];
    Row row = {.number = number,
               .top = (number % result_[1] * op_.getStrides()[0]) - op_.getLow()[0]};
    row.first_tap = k_.Max((dilation - 1 - row.top) / dilation, 0);
    row.last_tap = k_.Min((input_[1] + dilation - 1 - row.top) / dilation, filter_[0]);
    if (!input_[2].is_constant()) return EmitOpenRow(row);

    const int64_t width = result_[2];
    const int64_t pixels =
        llvm::divideCeilSigned(width, llvm::divideCeilSigned(width, kMaxTilePixels));
    for (int64_t x = 0; x < width;) {
      int64_t inside = 0;
      while (IsInside(x + (inside * pixels), pixels)) ++inside;
      if (inside > 0) {
        k_.For(inside, [&](const Index& tile) { EmitTiles(row, x + (tile * pixels), pixels); });
      } else {
        EmitTiles(row, x, std::min(pixels, width - x));
      }
      x += std::max<int64_t>(inside, 1) * pixels;
    }
  }

  // The tiles at the sides share one copy of the code, which checks each tap and may end short.
  void EmitOpenRow(const Row& row) {
    const int64_t stride = op_.getStrides()[1];
    const int64_t span = ((filter_[1] - 1) * op_.getDilations()[1]) + 1;
    const Size tiles = CeilDiv(result_[2], kOpenTilePixels);
    const Size first =
        Smaller(llvm::divideCeilSigned(op_.getLow()[1], stride * kOpenTilePixels), tiles);
    const Size end = (Larger(input_[2] + op_.getLow()[1] + stride, span) - span) / stride;
    const Size inside = Larger(end / kOpenTilePixels, first) - first;
    k_.For(inside, [&](const Index& tile) {
      EmitTiles(row, (tile + first) * kOpenTilePixels, kOpenTilePixels);
    });
    k_.For(tiles - inside, [&](const Index& i) {
      const mlir::Value tile =
          Select(k_, k_.Less(i, first), k_.Evaluate(i), k_.Evaluate(i + inside));
      EmitTiles(row, k_.Bind(tile, 0, tiles - 1) * kOpenTilePixels, kOpenTilePixels,
                /*checks_taps=*/true);
    });
  }

  Index InputColumn(const Index& x, int64_t tap) {
    return (x * op_.getStrides()[1]) + (tap * op_.getDilations()[1]) - op_.getLow()[1];
  }

  bool IsInside(int64_t x, int64_t pixels) {
    return x + pixels <= result_[2] && InputColumn(x, 0).low() >= 0 &&
           InputColumn(x + pixels - 1, filter_[1] - 1).high() < input_[2];
  }

  // The pixels from `x` on, for all channels.
  void EmitTiles(const Row& row, const Index& x, int64_t pixels, bool checks_taps = false) {
    const int64_t channels = result_[3];
    ForVectors(k_, channels, k_.target().Lanes(dtype_), [&](const Index& channel) {
      const int lanes = channel.lanes();
      const Values zeros(pixels, k_.Constant(Tensor::Zeros(dtype_, {}), lanes));
      const Values sums = k_.For(
          row.first_tap, row.last_tap, filter_[0], zeros, [&](const Index& tap_y, Values partial) {
            const Index y =
                k_.Bind(k_.Evaluate(row.top + (tap_y * op_.getDilations()[0])), 0, input_[1] - 1);
            for (int64_t pixel = 0; pixel < pixels; ++pixel) {
              for (int64_t tap_x = 0; tap_x < filter_[1]; ++tap_x) {
                const Index column = InputColumn(x + pixel, tap_x);
                const codegen::Guard inside = {column, input_[2]};
                if (inside.NeverHolds()) continue;
                const Guards guards = checks_taps ? Guards{inside} : Guards();
                const mlir::Value weight =
                    elements_.Emit(op_.getFilter(), {tap_y, tap_x, 0, channel});
                const mlir::Value input = elements_.Emit(codegen::Read{
                    op_.getInput(), {row.number / result_[1], y, column, channel}, guards});
                const mlir::Value sum = MultiplyAdd(k_, dtype_, input, weight, partial[pixel]);
                partial[pixel] =
                    checks_taps ? Select(k_, k_.Hold(guards), sum, partial[pixel]) : sum;
              }
            }
            return partial;
          });
      const Index first =
          (((row.number * result_[2]) + x) * channels) + channel - k_.indices().Lane(lanes);
      const auto offset_of = [&](const Index& pixel) { return first + (pixel * channels); };
      SumTile tile = {sums, pixels, lanes, offset_of};
      if (checks_taps) tile.last_row = k_.Min(result_[2] - x, pixels);
      FinishTile(elements_, tile);
    });
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::ConvolutionOp op_;
  DType dtype_ = ir::DTypeOf(op_);
  Sizes input_ = ir::SizesOf(op_.getInput());
  llvm::ArrayRef<int64_t> filter_ = DimsOf(op_.getFilter());
  Sizes result_ = ir::SizesOf(op_);
};

}  // namespace

bool SuitsDepthwiseKernel(ir::ConvolutionOp op) {
  return op.getStrides().size() == 2 && ir::SizeAt(op, -1) == ir::SizeAt(op.getInput(), -1) &&
         DimsOf(op.getFilter())[0] <= kMaxWindowHeight &&
         DimsOf(op.getFilter())[1] <= kMaxWindowWidth &&
         std::max(op.getLow()[1], op.getHigh()[1]) <= kMaxSidePadding;
}

namespace {

KernelWork EmitDepthwiseKernel(ElementEmitter& elements, ir::ConvolutionOp op) {
  return DepthwiseKernel(elements, op).Emit();
}

const bool kRegistered = RegisterKernels(EmitDepthwiseKernel);

}  // namespace

}  // namespace sluice::cpu
