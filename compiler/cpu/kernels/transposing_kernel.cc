// A map whose operands lie across its result, as when the transpose of a matrix is packed. Square
// tiles are read along the operands' rows, turned in registers and written along the result's, so
// there are no gathers, and each cache line is touched once. Rows that are too short for a
// square, such as a pixel's three colours, are interleaved whole.

#include <bit>

#include "compiler/codegen/loop_plan.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace sluice::cpu {
namespace {

constexpr int64_t kMinSide = 4;
constexpr int64_t kMaxSide = 16;
constexpr int64_t kRunBits = 128;
// The fusion's code is repeated for each column of a tile.
constexpr int kMaxComputingOps = 4;
constexpr int kMaxComputingOpsIfNarrow = 20;

bool IsPlainEnough(ir::FusionOp fusion, int most_ops) {
  int computing = 0;
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    if (ir::IsReduction(&op) || mlir::isa<ir::GatherOp>(op)) return false;
    computing += ir::IsElementwise(&op) ? 1 : 0;
  }
  // Tiles may overlap, which a result that overwrites an operand would not survive.
  return computing <= most_ops && fusion.getNumResults() == 1 && !fusion.getInPlace();
}

class TransposingKernel {
 public:
  TransposingKernel(ElementEmitter& elements, const codegen::LoopPlan& plan, size_t loop, int side,
                    int columns)
      : elements_(elements),
        k_(elements.builder()),
        extents_(plan.extents),
        loop_(loop),
        side_(side),
        columns_(columns) {}

  // A task is a strip of tiles along the result's rows. Strips that overlap stay in one task.
  KernelWork Emit() {
    const Size height = extents_[loop_];
    const Size width = extents_.back();
    const bool has_whole_strips = ExactQuotient(height, side_).has_value();
    Sizes tasks(extents_.begin(), extents_.end() - 1);
    tasks[loop_] = has_whole_strips ? height / side_ : Size(1);
    const Size rows = has_whole_strips ? Size(side_) : height;
    k_.ForTasks(ir::Product(tasks), [&](const Index& task) {
      Position corner = codegen::Delinearize(task, tasks);
      const Index first_strip = corner[loop_];
      corner.emplace_back();
      const auto by_tiles = [&] {
        k_.For(CeilDiv(rows, side_), [&](const Index& strip) {
          corner[loop_] = StartOf(first_strip + strip, height, side_);
          k_.For(CeilDiv(width, columns_), [&](const Index& tile) {
            corner.back() = StartOf(tile, width, columns_);
            EmitTile(corner);
          });
        });
      };
      if (AlwaysLess(side_ - 1, rows) && AlwaysLess(columns_ - 1, width)) return by_tiles();
      // An open side may be too short for a tile.
      k_.If(k_.Less(0, Smaller(rows / side_, width / columns_)), by_tiles, [&] {
        k_.ForEach({rows, width}, [&](const Position& at) {
          corner[loop_] = (first_strip * side_) + at[0];
          corner.back() = at[1];
          const Index offset = codegen::Linearize(corner, extents_);
          elements_.StoreResult(offset, ResultAt(offset));
        });
      });
    });
    return {.kind = "transpose", .tasks = ir::Product(tasks), .flops = ir::Product(extents_)};
  }

 private:
  // The last tile starts early rather than end short.
  Index StartOf(const Index& tile, Size extent, int step) {
    if (ExactQuotient(extent, step)) return tile * step;
    return k_.Min(tile * step, Larger(extent, step) - step);
  }

  mlir::Value ResultAt(const Index& offset) {
    const mlir::Value result = ir::ResultOf(elements_.fusion());
    return elements_.Emit(result, codegen::Delinearize(offset, ir::SizesOf(result)));
  }

  void EmitTile(const Position& corner) {
    const auto offset = [&](const Index& row, const Index& column) {
      Position position = corner;
      position[loop_] = position[loop_] + row;
      position.back() = position.back() + column;
      return codegen::Linearize(position, extents_);
    };
    const Index lane = k_.indices().Lane(side_);
    Values columns;
    for (int column = 0; column < columns_; ++column)
      columns.push_back(k_.Splat(ResultAt(offset(lane, column)), side_));
    if (columns_ < side_) {
      return elements_.StoreResult(offset(0, 0) + k_.indices().Lane(side_ * columns_),
                                   Interleaved(columns));
    }
    const Values rows = Transposed(k_, columns);
    for (int row = 0; row < side_; ++row) elements_.StoreResult(offset(row, lane), rows[row]);
  }

  mlir::Value Interleaved(const Values& columns) {
    mlir::Value rows = columns[0];
    for (int64_t done = 1; done < columns_; ++done) {
      Dims lanes;
      for (int64_t row = 0; row < side_; ++row) {
        llvm::append_range(lanes, llvm::seq(row * done, (row + 1) * done));
        lanes.push_back((side_ * done) + row);
      }
      rows = mlir::vector::ShuffleOp::create(k_, rows, columns[done], lanes);
    }
    return rows;
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  const Sizes& extents_;
  size_t loop_;  // The one along which the operands are contiguous.
  int side_;
  int columns_;  // Of a tile: its side, or a whole short row.
};

}  // namespace

// A shuffle is cheapest if it either stays within runs of 16 bytes, or moves those whole. So the
// small squares that such runs form are turned first, and then the square of those squares.
// Each round combines the even parts of two vectors with their odd parts: at first lanes within a
// run, which is cheap, and then whole runs.
mlir::Value ReducedAcrossLanes(KernelBuilder& k, Combine combiner, Values rows) {
  const int64_t side = std::ssize(rows);
  const int64_t run = std::min<int64_t>(side, kRunBits / 32);
  for (int64_t done = 1; done < side; done *= 2) {
    const auto source_of = [&](int64_t lane, int64_t parity) {
      if (done >= run) return (((2 * (lane / run)) + parity) * run) + (lane % run);
      const int64_t place = (2 * (lane % run)) + parity;
      return (place / run * side) + (lane / run * run) + (place % run);
    };
    rows = llvm::map_to_vector(llvm::seq(std::ssize(rows) / 2), [&](int64_t pair) {
      const auto part = [&](int64_t parity) -> mlir::Value {
        return mlir::vector::ShuffleOp::create(
            k, rows[2 * pair], rows[(2 * pair) + 1],
            llvm::map_to_vector(llvm::seq(side),
                                [&](int64_t lane) { return source_of(lane, parity); }));
      };
      return Combined(k, combiner, kF32, part(0), part(1));
    });
  }
  return rows[0];
}

Values Transposed(KernelBuilder& k, Values rows) {
  const int64_t side = std::ssize(rows);
  const int64_t bits = mlir::getElementTypeOrSelf(rows[0]).getIntOrFloatBitWidth();
  const int64_t run = std::min(side, kRunBits / bits);
  const auto shuffle = [&](int64_t a, int64_t b, auto source_of) -> mlir::Value {
    return mlir::vector::ShuffleOp::create(k, rows[a], rows[b],
                                           llvm::map_to_vector(llvm::seq(side), source_of));
  };
  // Each round interleaves the first half of a small square's rows with the second.
  for (int64_t done = 1; done < run; done *= 2) {
    rows = llvm::map_to_vector(llvm::seq(side), [&](int64_t row) {
      const int64_t a = (row / run * run) + (row % run / 2);
      return shuffle(a, a + (run / 2), [&](int64_t lane) {
        return (lane % 2 * side) + (lane / run * run) + (row % 2 * run / 2) + (lane % run / 2);
      });
    });
  }
  // Each round parts the even runs of two rows from the odd ones.
  const int64_t runs = side / run;
  for (int64_t done = 1; done < runs; done *= 2) {
    rows = llvm::map_to_vector(llvm::seq(side), [&](int64_t row) {
      const int64_t a = (2 * (row / run % (runs / 2)) * run) + (row % run);
      const int64_t parity = row / (side / 2);
      return shuffle(a, a + run, [&](int64_t lane) {
        return (((2 * (lane / run)) + parity) * run) + (lane % run);
      });
    });
  }
  return rows;
}

std::optional<KernelWork> EmitTransposingKernel(ElementEmitter& elements) {
  if (!IsPlainEnough(elements.fusion(), kMaxComputingOpsIfNarrow)) return std::nullopt;
  const mlir::Value result = ir::ResultOf(elements.fusion());
  const codegen::LoopPlan plan = codegen::PlanLoops(elements.builder().indices(), result);
  if (!plan.contiguous_loop) return std::nullopt;
  const int64_t lanes = elements.builder().target().Lanes(ir::DTypeOf(result));
  const size_t loop = *plan.contiguous_loop;
  const Size width = plan.extents.back();
  const bool is_narrow = width.is_constant() && width < kMinSide && loop + 2 == plan.extents.size();
  const uint64_t most = std::min(
      {lanes, kMaxSide, Estimate(plan.extents[loop]), is_narrow ? kMaxSide : Estimate(width)});
  if (most < kMinSide || (!is_narrow && !IsPlainEnough(elements.fusion(), kMaxComputingOps)))
    return std::nullopt;
  const auto side = static_cast<int>(std::bit_floor(most));
  return TransposingKernel(elements, plan, loop, side, is_narrow ? static_cast<int>(width) : side)
      .Emit();
}

}  // namespace sluice::cpu
