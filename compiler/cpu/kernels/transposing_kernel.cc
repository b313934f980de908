// A map whose operands lie across its result, as when the transpose of a matrix is packed. Square
// tiles are read along the operands' rows, turned in registers and written along the result's, so
// there are no gathers, and each cache line is touched once.

#include <bit>

#include "compiler/codegen/loop_plan.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

constexpr int64_t kMinSide = 4;
constexpr int64_t kMaxSide = 16;
// The fusion's code is repeated for each row of a tile.
constexpr int kMaxComputingOps = 4;

bool IsPlainEnough(ir::FusionOp fusion) {
  int computing = 0;
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    if (ir::IsReduction(&op) || mlir::isa<ir::GatherOp>(op)) return false;
    computing += ir::IsElementwise(&op) ? 1 : 0;
  }
  // Tiles may overlap, which a result that overwrites an operand would not survive.
  return computing <= kMaxComputingOps && fusion.getNumResults() == 1 && !fusion.getInPlace();
}

class TransposingKernel {
 public:
  TransposingKernel(ElementEmitter& elements, const codegen::LoopPlan& plan, size_t loop, int side)
      : elements_(elements),
        k_(elements.builder()),
        extents_(plan.extents),
        loop_(loop),
        side_(side) {}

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
          corner[loop_] = StartOf(first_strip + strip, height);
          k_.For(CeilDiv(width, side_), [&](const Index& tile) {
            corner.back() = StartOf(tile, width);
            EmitTile(corner);
          });
        });
      };
      if (AlwaysLess(side_ - 1, rows) && AlwaysLess(side_ - 1, width)) return by_tiles();
      // An open side may be too short for a tile.
      k_.If(k_.Less(side_ - 1, Smaller(rows, width)), by_tiles, [&] {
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
  Index StartOf(const Index& tile, Size extent) {
    if (ExactQuotient(extent, side_)) return tile * side_;
    return k_.Min(tile * side_, Larger(extent, side_) - side_);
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
    for (int column = 0; column < side_; ++column)
      columns.push_back(k_.Splat(ResultAt(offset(lane, column)), side_));
    const Values rows = Transposed(k_, columns);
    for (int row = 0; row < side_; ++row) elements_.StoreResult(offset(row, lane), rows[row]);
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  const Sizes& extents_;
  size_t loop_;  // The one along which the operands are contiguous.
  int side_;
};

}  // namespace

// Each round interleaves the first half of the rows with the second.
Values Transposed(KernelBuilder& k, Values rows) {
  const int64_t side = std::ssize(rows);
  const auto interleave = [&](int64_t row, int64_t first_lane) -> mlir::Value {
    Dims lanes;
    for (int64_t i = first_lane; i < first_lane + (side / 2); ++i)
      lanes.insert(lanes.end(), {i, side + i});
    return mlir::vector::ShuffleOp::create(k, rows[row], rows[row + (side / 2)], lanes);
  };
  for (int64_t done = 1; done < side; done *= 2) {
    Values next;
    for (int64_t row = 0; row < side / 2; ++row)
      next.append({interleave(row, 0), interleave(row, side / 2)});
    rows = next;
  }
  return rows;
}

std::optional<KernelWork> EmitTransposingKernel(ElementEmitter& elements) {
  if (!IsPlainEnough(elements.fusion())) return std::nullopt;
  const mlir::Value result = ir::ResultOf(elements.fusion());
  const codegen::LoopPlan plan = codegen::PlanLoops(elements.builder().indices(), result);
  if (!plan.contiguous_loop) return std::nullopt;
  const int64_t lanes = elements.builder().target().Lanes(ir::DTypeOf(result));
  const uint64_t most = std::min({lanes, kMaxSide, Estimate(plan.extents[*plan.contiguous_loop]),
                                  Estimate(plan.extents.back())});
  if (most < kMinSide) return std::nullopt;
  return TransposingKernel(elements, plan, *plan.contiguous_loop,
                           static_cast<int>(std::bit_floor(most)))
      .Emit();
}

}  // namespace sluice::cpu
