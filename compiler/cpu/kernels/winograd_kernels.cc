// The transforms on either side of a Winograd convolution's products. A task is one tile.

#include <cmath>
#include <numeric>

#include "compiler/codegen/memory.h"
#include "compiler/codegen/winograd.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/kernels/winograd_fallback.h"
#include "compiler/passes/winograd.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

using codegen::Corner;
using ir::WinogradTransforms;
using Matrix = WinogradTransforms::Matrix;

// A cache line. The points of a tile lie far apart, and would evict one another's half-used lines.
constexpr int kChannelsAtOnce = 16;
// Each point is a stream of its own, and they are more than the processor follows by itself.
constexpr int64_t kBytesAhead = 2 * kCacheLine;

// A pixel must have a result this large, in units of what one tap of the filter would usually add
// to it, to judge by the tile's products. In an even image the largest is ten or more times larger.
constexpr double kFloor = 0.4;

int64_t SideOf(mlir::Value points) { return std::lround(std::sqrt(int64_t{SizeAt(points, 0)})); }

WinogradTransforms TransformsOf(mlir::Value points, int64_t tile) {
  return WinogradTransforms(tile, SideOf(points) - tile + 1);
}

// matrix * tile * transpose(matrix), through the stack: column by column, and then row by row.
class TileTransform {
 public:
  TileTransform(KernelBuilder& k, const Matrix& matrix, int lanes)
      : k_(k),
        matrix_(matrix),
        lanes_(lanes),
        half_done_(k.Scratch(kF32, std::ssize(matrix) * side() * lanes)) {}

  int64_t side() const { return std::ssize(matrix_[0]); }

  // Of those lanes.
  void TakeColumn(const Index& x, const Index& lanes,
                  llvm::function_ref<mlir::Value(int64_t y)> element) {
    const Values column = Multiply(k_, matrix_, element);
    for (int64_t y = 0; y < std::ssize(column); ++y)
      Store(k_, half_done_, kF32, At(y, x) + lanes, column[y]);
  }
  Values Row(const Index& y) {
    const Index lanes = k_.indices().Lane(lanes_);
    return Multiply(k_, matrix_,
                    [&](int64_t x) { return Load(k_, half_done_, kF32, At(y, x) + lanes); });
  }

 private:
  Index At(const Index& y, const Index& x) const { return ((y * side()) + x) * lanes_; }

  KernelBuilder& k_;
  const Matrix& matrix_;
  int lanes_;
  mlir::Value half_done_;
};

// The distance between a tile's points grows with the batch, so the kernel is told it at run time.
class PointOffsets {
 public:
  PointOffsets(KernelBuilder& k, mlir::Value points)
      : k_(k),
        side_(SideOf(points)),
        channels_(SizeAt(points, 2)),
        stride_(k.Parameter(SizeAt(points, 1) * channels_)) {}

  Index At(const Index& y, const Index& x, const Index& tile, const Index& channel) const {
    return k_.Multiply((y * side_) + x, stride_) + (tile * channels_) + channel;
  }

 private:
  KernelBuilder& k_;
  int64_t side_;
  int64_t channels_;
  Index stride_;
};

Size FlopsFor(mlir::Value transformed) { return 12 * ir::TotalSize(transformed); }

KernelWork EmitToPoints(ElementEmitter& elements, mlir::Value input, mlir::Value points,
                        int64_t stride, const Matrix& matrix) {
  KernelBuilder& k = elements.builder();
  const int64_t side = SideOf(points);
  const Sizes images = ir::SizesOf(input);
  const Size height = images[1] - std::ssize(matrix[0]) + stride;
  const Size width = images[2] - std::ssize(matrix[0]) + stride;
  const Size tiles = images[0] * (height / stride) * (width / stride);
  const PointOffsets offsets(k, points);
  const auto store = [&](const Index& offset, mlir::Value value) {
    Prefetch(k, elements.fusion().getNumOperands(), kF32, offset, kBytesAhead);
    elements.StoreResult(offset, value);
  };
  const auto transform = [&](const Index& number) {
    const Corner corner = CornerOf(number, stride, height, width);
    ForVectors(k, images[3], kChannelsAtOnce, [&](const Index& channel) {
      TileTransform tile(k, matrix, channel.lanes());
      k.For(tile.side(), [&](const Index& x) {
        tile.TakeColumn(x, k.indices().Lane(channel.lanes()), [&](int64_t y) {
          return elements.Emit(input, {corner.image, corner.y + y, corner.x + x, channel});
        });
      });
      k.For(side, [&](const Index& y) {
        const Values row = tile.Row(y);
        for (int64_t x = 0; x < side; ++x) store(offsets.At(y, x, number, channel), row[x]);
      });
    });
  };
  if (const Size spare = SizeAt(points, 1) - tiles; Same(spare, 0)) {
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
  return {.kind = "winograd-in", .tasks = SizeAt(points, 1), .flops = FlopsFor(points)};
}

class OutputKernel {
 public:
  OutputKernel(ElementEmitter& elements, ir::WinogradOutputOp op)
      : elements_(elements),
        k_(elements.builder()),
        op_(op),
        offsets_(k_, op.getInput()),
        fallback_(elements, op, kChannelsAtOnce) {
    const WinogradTransforms transforms = TransformsOf(op.getInput(), op.getTileAttr().getInt());
    // A row for each point. Whichever is wanted, the products were made with the other two.
    std::array forms = {WinogradTransforms::Adjoint(transforms.output), transforms.input,
                        transforms.filter};
    if (op.getToInput()) std::swap(forms[0], forms[1]);
    if (op.getToFilter()) std::swap(forms[0], forms[2]);
    matrix_ = WinogradTransforms::Adjoint(forms[0]);
    double usual = 0;
    for (int64_t point = 0; point < side_; ++point) {
      weights_.push_back(static_cast<float>(Norm(forms[0][point])));
      usual += weights_.back() * Norm(forms[1][point]) * Norm(forms[2][point]);
    }
    floor_factor_ = static_cast<float>(kFloor / (usual * usual * kChannelsAtOnce));
  }

  KernelWork Emit() {
    const int64_t tile = std::ssize(matrix_);
    const Size tiles = ir::WinogradTiles(op_, tile);
    k_.ForTasks(tiles, [&](const Index& number) {
      const Corner corner = CornerOf(number, tile, dims_[1], dims_[2]);
      const Index rows = ExactQuotient(dims_[1], tile) ? tile : k_.Min(dims_[1] - corner.y, tile);
      ForVectors(k_, dims_[3], kChannelsAtOnce, [&](const Index& wanted) {
        // A short last vector starts early, as a few channels could all be small by chance.
        const int early = kChannelsAtOnce - wanted.lanes();
        const Index channel =
            wanted - k_.indices().Lane(wanted.lanes()) - early + k_.indices().Lane(kChannelsAtOnce);
        PrefetchPixels({corner.image, corner.y, corner.x, channel}, tile);
        TileTransform transform(k_, matrix_, kChannelsAtOnce);
        const mlir::Value floor = TakeProducts(transform, number, channel);
        k_.For(0, rows, tile, [&](const Index& y) {
          const Values row = fallback_.Checked(
              transform.Row(y), {corner.image, corner.y + y, corner.x, channel}, floor);
          for (int64_t x = 0; x < tile; ++x)
            Finish({corner.image, corner.y + y, corner.x + x, wanted},
                   SomeLanes(k_, row[x], early, wanted.lanes()));
        });
      });
    });
    return {.kind = "winograd-out", .tasks = tiles, .flops = FlopsFor(op_.getInput())};
  }

 private:
  static double Norm(const std::vector<double>& row) {
    return std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  }

  void PrefetchPixels(const Position& corner, int64_t tile) {
    Sizes starts;
    for (int64_t pixel = 0; pixel < tile * tile; ++pixel)
      starts.push_back(((pixel / tile * dims_[2]) + (pixel % tile)) * dims_[3]);
    PrefetchForEpilogue(elements_, codegen::Linearize(corner, dims_), starts, kChannelsAtOnce);
  }

  mlir::Value Product(const Index& y, const Index& x, const Index& number, const Index& channel,
                      bool prefetches) {
    const auto points = mlir::dyn_cast<mlir::BlockArgument>(op_.getInput());
    if (!points) return elements_.Emit(op_.getInput(), {(y * side_) + x, number, channel});
    const Index offset = offsets_.At(y, x, number, channel);
    if (prefetches) Prefetch(k_, points.getArgNumber(), kF32, offset, kBytesAhead);
    return Load(k_, k_.Buffer(points.getArgNumber()), kF32, offset);
  }

  // Gives the magnitude below which a result is too small beside these products to be trusted.
  mlir::Value TakeProducts(TileTransform& transform, const Index& number, const Index& channel) {
    const mlir::Value columns = k_.Scratch(kF32, side_ * kChannelsAtOnce);
    const Index all_lanes = k_.indices().Lane(kChannelsAtOnce);
    // A register of each point at a time, or a column would not fit in them.
    const int width = std::min(k_.target().Lanes(kF32), kChannelsAtOnce);
    k_.For(side_, [&](const Index& x) {
      for (int first = 0; first < kChannelsAtOnce; first += width) {
        const Index lanes = first + k_.indices().Lane(width);
        const Values column = llvm::map_to_vector(llvm::seq(side_), [&](int64_t y) {
          return Product(y, x, number, channel - all_lanes + lanes, /*prefetches=*/first == 0);
        });
        Store(k_, columns, kF32, (x * kChannelsAtOnce) + lanes,
              Weighted([&](int64_t y) { return mlir::math::AbsFOp::create(k_, column[y]); }));
        transform.TakeColumn(x, lanes, [&](int64_t y) { return column[y]; });
      }
    });
    const mlir::Value magnitudes = Weighted(
        [&](int64_t x) { return Load(k_, columns, kF32, (x * kChannelsAtOnce) + all_lanes); });
    const mlir::Value total = mlir::vector::ReductionOp::create(
        k_, mlir::vector::CombiningKind::ADD, magnitudes, mlir::arith::FastMathFlags::reassoc);
    return Combined(k_, Combine::kMul, kF32, total, k_.Constant(floor_factor_));
  }

  // The sum over a row or a column of points, each by how much it counts in the results.
  mlir::Value Weighted(llvm::function_ref<mlir::Value(int64_t)> term) {
    mlir::Value sum = Combined(k_, Combine::kMul, kF32, term(0), k_.Constant(weights_[0]));
    for (int64_t i = 1; i < side_; ++i)
      sum = MultiplyAdd(k_, kF32, term(i), k_.Constant(weights_[i]), sum);
    return sum;
  }

  void Finish(const Position& position, mlir::Value sums) {
    const auto finish = [&] {
      // Bound again where it is known to be inside, so that no load for it is hoisted out of there.
      const auto inside = [&](int axis) {
        return k_.Bind(k_.Evaluate(position[axis]), 0, dims_[axis] - 1);
      };
      const Position bound = {position[0], inside(1), inside(2), position[3]};
      elements_.EmitEpilogue(codegen::Linearize(bound, dims_), sums);
    };
    AlwaysLess(position[2].high(), dims_[2]) ? finish()
                                             : k_.If(k_.Less(position[2], dims_[2]), finish);
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::WinogradOutputOp op_;
  Sizes dims_ = ir::SizesOf(op_);
  int64_t side_ = SideOf(op_.getInput());
  PointOffsets offsets_;
  WinogradFallback fallback_;
  Matrix matrix_;
  std::vector<float> weights_;
  float floor_factor_;
};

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
  return OutputKernel(elements, op).Emit();
}

const bool kRegistered =
    RegisterKernels(EmitWinogradInputKernel, EmitWinogradGradientKernel, EmitWinogradOutputKernel);

}  // namespace

}  // namespace sluice::cpu
