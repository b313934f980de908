// The transforms on either side of a Winograd convolution's products. A task is one tile.

#include <cmath>

#include "compiler/codegen/memory.h"
#include "compiler/codegen/winograd.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/passes/winograd.h"

namespace sluice::cpu {
namespace {

using codegen::Corner;
using ir::DimsOf;
using ir::WinogradTransforms;
using Matrix = WinogradTransforms::Matrix;
using Values = KernelBuilder::Values;

// A cache line. The points of a tile lie far apart, and would evict one another's half-used lines.
constexpr int kChannelsAtOnce = 16;
// Each point is a stream of its own, and they are more than the processor follows by itself.
constexpr int64_t kBytesAhead = 2 * kCacheLine;

int64_t SideOf(mlir::Value points) { return std::lround(std::sqrt(DimsOf(points)[0])); }

WinogradTransforms TransformsOf(mlir::Value points, int64_t tile) {
  return WinogradTransforms(tile, SideOf(points) - tile + 1);
}

// matrix * tile * transpose(matrix), through the stack: column by column, then `rows` rows of it.
void Transform(KernelBuilder& k, const Matrix& matrix, int lanes, const Index& rows,
               llvm::function_ref<mlir::Value(const Index& y, const Index& x)> element,
               llvm::function_ref<void(const Index& y, const Values& row)> finish) {
  const auto side = std::ssize(matrix[0]);
  const mlir::Value half_done = k.Scratch(kF32, std::ssize(matrix) * side * lanes);
  const auto at = [&](const Index& y, const Index& x) {
    return (((y * side) + x) * lanes) + k.indices().Lane(lanes);
  };
  k.For(side, [&](const Index& x) {
    const Values column = Multiply(k, matrix, [&](int64_t y) { return element(y, x); });
    for (int64_t y = 0; y < std::ssize(column); ++y) Store(k, half_done, kF32, at(y, x), column[y]);
  });
  k.For(0, rows, std::ssize(matrix), [&](const Index& y) {
    finish(y, Multiply(k, matrix, [&](int64_t x) { return Load(k, half_done, kF32, at(y, x)); }));
  });
}

// The distance between a tile's points grows with the batch, so the kernel is told it at run time.
class PointOffsets {
 public:
  PointOffsets(KernelBuilder& k, mlir::Value points)
      : k_(k),
        side_(SideOf(points)),
        channels_(DimsOf(points)[2]),
        stride_(k.Parameter(DimsOf(points)[1] * channels_)) {}

  Index At(const Index& y, const Index& x, const Index& tile, const Index& channel) const {
    return k_.Multiply((y * side_) + x, stride_) + (tile * channels_) + channel;
  }

 private:
  KernelBuilder& k_;
  int64_t side_;
  int64_t channels_;
  Index stride_;
};

int64_t FlopsFor(mlir::Value transformed) { return 12 * ir::NumElements(transformed); }

KernelWork EmitToPoints(ElementEmitter& elements, mlir::Value input, mlir::Value points,
                        int64_t stride, const Matrix& matrix) {
  KernelBuilder& k = elements.builder();
  const int64_t side = SideOf(points);
  const llvm::ArrayRef<int64_t> images = DimsOf(input);
  const int64_t height = images[1] - std::ssize(matrix[0]) + stride;
  const int64_t width = images[2] - std::ssize(matrix[0]) + stride;
  const int64_t tiles = images[0] * (height / stride) * (width / stride);
  const PointOffsets offsets(k, points);
  const auto store = [&](const Index& offset, mlir::Value value) {
    Prefetch(k, elements.fusion().getNumOperands(), kF32, offset, kBytesAhead);
    elements.StoreResult(offset, value);
  };
  const auto transform = [&](const Index& number) {
    const Corner corner = CornerOf(number, stride, height, width);
    ForVectors(k, images[3], kChannelsAtOnce, [&](const Index& channel) {
      const auto element = [&](const Index& y, const Index& x) {
        return elements.Emit(input, {corner.image, corner.y + y, corner.x + x, channel});
      };
      Transform(k, matrix, channel.lanes(), side, element, [&](const Index& y, const Values& row) {
        for (int64_t x = 0; x < side; ++x) store(offsets.At(y, x, number, channel), row[x]);
      });
    });
  };
  if (const int64_t spare = DimsOf(points)[1] - tiles; spare == 0) {
    k.ForTasks(tiles, transform);
  } else {
    k.ForTasks(0, tiles, transform);
    k.ForTasks(tiles, spare, [&](const Index& number) {
      k.For(side * side, [&](const Index& point) {
        ForVectors(k, images[3], kChannelsAtOnce, [&](const Index& channel) {
          store(offsets.At(0, point, tiles + number, channel), k.Constant(0.0F));
        });
      });
    });
  }
  return {.kind = "winograd-in", .tasks = DimsOf(points)[1], .flops = FlopsFor(points)};
}

}  // namespace

KernelWork EmitWinogradInputKernel(ElementEmitter& elements, ir::WinogradInputOp op) {
  const int64_t tile = op.getTileAttr().getInt();
  return EmitToPoints(elements, op.getInput(), op, tile, TransformsOf(op, tile).input);
}

KernelWork EmitWinogradGradientKernel(ElementEmitter& elements, ir::WinogradGradientOp op) {
  const int64_t tile = op.getTileAttr().getInt();
  return EmitToPoints(elements, op.getInput(), op, tile,
                      WinogradTransforms::Adjoint(TransformsOf(op, tile).output));
}

KernelWork EmitWinogradOutputKernel(ElementEmitter& elements, ir::WinogradOutputOp op) {
  KernelBuilder& k = elements.builder();
  const int64_t side = SideOf(op.getInput());
  const WinogradTransforms transforms = TransformsOf(op.getInput(), op.getTileAttr().getInt());
  Matrix matrix = transforms.output;
  if (op.getToInput()) matrix = WinogradTransforms::Adjoint(transforms.input);
  if (op.getToFilter()) matrix = WinogradTransforms::Adjoint(transforms.filter);
  const int64_t tile = std::ssize(matrix);
  const llvm::ArrayRef<int64_t> dims = DimsOf(op);
  const int64_t tiles =
      dims[0] * llvm::divideCeilSigned(dims[1], tile) * llvm::divideCeilSigned(dims[2], tile);
  const PointOffsets offsets(k, op.getInput());
  k.ForTasks(tiles, [&](const Index& number) {
    const Corner corner = CornerOf(number, tile, dims[1], dims[2]);
    const Index rows = dims[1] % tile == 0 ? tile : k.Min(dims[1] - corner.y, tile);
    ForVectors(k, dims[3], kChannelsAtOnce, [&](const Index& channel) {
      const auto element = [&](const Index& y, const Index& x) {
        const auto points = mlir::dyn_cast<mlir::BlockArgument>(op.getInput());
        if (!points) return elements.Emit(op.getInput(), {(y * side) + x, number, channel});
        const Index offset = offsets.At(y, x, number, channel);
        Prefetch(k, points.getArgNumber(), kF32, offset, kBytesAhead);
        return Load(k, k.Buffer(points.getArgNumber()), kF32, offset);
      };
      Transform(k, matrix, channel.lanes(), rows, element, [&](const Index& y, const Values& row) {
        for (int64_t x = 0; x < tile; ++x) {
          // Bound again where it is known to be inside, so that no load for it is hoisted
          // out of there.
          const auto finish = [&] {
            const auto inside = [&](const Index& index, int axis) {
              return k.Bind(k.Evaluate(index), 0, dims[axis] - 1);
            };
            const Position position = {corner.image, inside(corner.y + y, 1),
                                       inside(corner.x + x, 2), channel};
            elements.EmitEpilogue(codegen::Linearize(position, dims), row[x]);
          };
          (corner.x + x).high() < dims[2] ? finish() : k.If(k.Less(corner.x + x, dims[2]), finish);
        }
      });
    });
  });
  return {.kind = "winograd-out", .tasks = tiles, .flops = FlopsFor(op.getInput())};
}

}  // namespace sluice::cpu
