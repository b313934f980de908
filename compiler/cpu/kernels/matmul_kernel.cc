// The kernel of matmuls and convolutions. A tile of sums stays in registers while a row of a packed
// panel is loaded as vectors, and one element for each of the tile's rows is broadcast. Those
// elements are read in place, through whatever view the left operand is: a convolution is a matmul
// whose rows overlap.

#include "compiler/codegen/loop_plan.h"
#include "compiler/cpu/kernels/arithmetic.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/kernels/memory.h"
#include "compiler/cpu/tiling.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using Values = KernelBuilder::Values;

constexpr int64_t kCacheLine = 64;

// The tensor in memory, or the constant, that `view` shows.
mlir::Value SourceOf(mlir::Value view) {
  while (view.getDefiningOp() != nullptr && ir::IsView(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

class MatMulKernel {
 public:
  MatMulKernel(ElementEmitter& elements, ir::PackedMatMulOp op, int threads)
      : elements_(elements),
        k_(elements.builder()),
        op_(op),
        shape_{
            .dtype = ir::DTypeOf(op),
            .batch = DimsOf(op)[0],
            .rows = DimsOf(op)[1],
            .depth = DimsOf(op.getLhs())[2],
            .panels = DimsOf(op.getPanels())[1],
            .panel_width = DimsOf(op.getPanels())[3],
            .lhs_bytes = std::min(ir::NumBytes(op.getLhs()), ir::NumBytes(SourceOf(op.getLhs())))},
        tiling_(TileMatMul(k_.target(), threads, shape_)) {}

  KernelWork Emit() {
    const Index any_batch = k_.indices().Variable(0, shape_.batch - 1);
    const Index any_row = k_.indices().Variable(0, shape_.rows - 1);
    depth_loops_ =
        codegen::PlanLoops(k_.indices(), {shape_.depth}, [&](const Position& depth) {
          return std::vector<codegen::Read>{{op_.getLhs(), {any_batch, any_row, depth[0]}}};
        }).extents;
    const int64_t tasks = shape_.batch * tiling_.blocks * shape_.panels;
    k_.ForTasks(tasks, [&](const Index& task) { EmitTask(task); });
    return {.kind = "matmul", .tasks = tasks, .flops = 2 * ir::NumElements(op_) * shape_.depth};
  }

 private:
  // The part of the result that a task computes.
  struct Block {
    Index batch;
    Index panel;
    Index first_tile;
    Index last_tile;
  };

  void EmitTask(const Index& task) {
    Block block = {.batch = task / shape_.panels, .panel = task % shape_.panels, .last_tile = 1};
    if (tiling_.tiles > 1) {
      const Index blocks = k_.Parameter(tiling_.blocks);
      const Index tiles = k_.Parameter(tiling_.tiles);
      Index number = block.batch;
      block.batch = shape_.batch == 1 ? 0 : Within(k_.Divide(number, blocks), shape_.batch);
      if (shape_.batch > 1)
        number = Within(number - k_.Multiply(block.batch, blocks), tiling_.blocks);
      block.first_tile = k_.Divide(k_.Multiply(number, tiles), blocks);
      block.last_tile = k_.Divide(k_.Multiply(number + 1, tiles), blocks);
    }

    const int64_t whole_panels = DimsOf(op_)[2] / shape_.panel_width;
    const int64_t rest = DimsOf(op_)[2] % shape_.panel_width;
    if (rest == 0 || whole_panels == 0)
      return EmitBlock(block, rest == 0 ? shape_.panel_width : rest);
    const auto emit_with = [&](const Index& panel, int64_t columns) {
      EmitBlock({block.batch, panel, block.first_tile, block.last_tile}, columns);
    };
    k_.If(
        k_.Less(block.panel, whole_panels),
        [&] { emit_with(Within(block.panel, whole_panels), shape_.panel_width); },
        [&] { emit_with(whole_panels, rest); });
  }

  void EmitBlock(const Block& block, int64_t columns) {
    const int64_t height = tiling_.tile_rows;
    const Index last_start = tiling_.tiles > 1 ? k_.Parameter(shape_.rows - height) : Index();
    k_.For(block.first_tile, block.last_tile, tiling_.tiles, [&](const Index& tile) {
      // The last tile starts early rather than end short, and computes a few rows again.
      const Index row = k_.Min(tile * height, last_start);
      const Values sums = EmitTile(block, tile, row, llvm::divideCeilSigned(columns, lanes_));
      const Index offset = (((block.batch * shape_.rows) + row) * DimsOf(op_)[2]) +
                           (block.panel * shape_.panel_width);
      // In place, the epilogue must not be applied to those rows twice.
      const bool skips = elements_.fusion().getInPlace() && shape_.rows % height != 0;
      FinishTile(elements_, sums, height, columns, offset, DimsOf(op_)[2],
                 skips ? Within((tile * height) - row, height) : Index());
    });
  }

  Values EmitTile(const Block& block, const Index& tile, const Index& row, int64_t vectors) {
    const int64_t count = tiling_.tile_rows * vectors;
    const auto accumulate = [&](Values& sums, const Index& depth, int64_t chain) {
      Values columns;
      for (int64_t v = 0; v < vectors; ++v) {
        const Index column = (v * lanes_) + k_.indices().Lane(lanes_);
        columns.push_back(
            elements_.Emit(op_.getPanels(), {block.batch, block.panel, depth, column}));
      }
      for (int64_t r = 0; r < tiling_.tile_rows; ++r) {
        const mlir::Value factor =
            k_.Splat(elements_.Emit(op_.getLhs(), {block.batch, row + r, depth}), lanes_);
        for (int64_t v = 0; v < vectors; ++v) {
          mlir::Value& sum = sums[(chain * count) + (r * vectors) + v];
          sum = MultiplyAdd(k_, shape_.dtype, factor, columns[v], sum);
        }
      }
    };

    const int64_t strip = depth_loops_.back();
    const int64_t unroll = tiling_.unroll;
    const llvm::ArrayRef<int64_t> outer = llvm::ArrayRef(depth_loops_).drop_back();
    const Values zeros(count * tiling_.chains,
                       k_.Constant(Tensor::Zeros(shape_.dtype, {}), lanes_));
    Values sums = k_.ForEach(outer, zeros, [&](const Position& loops, const Values& before) {
      const Index start = codegen::Linearize(loops, outer) * strip;
      Values after = k_.For(strip / unroll, before, [&](const Index& step, Values partial) {
        if (tiling_.prefetches) PrefetchNextPanel(block, tile, start + (step * unroll));
        for (int64_t u = 0; u < unroll; ++u)
          accumulate(partial, start + (step * unroll) + u, u % tiling_.chains);
        return partial;
      });
      for (int64_t depth = strip - (strip % unroll); depth < strip; ++depth)
        accumulate(after, start + depth, 0);
      return after;
    });
    for (int64_t i = count; i < std::ssize(sums); ++i)
      sums[i % count] = Combine(k_, "add", shape_.dtype, sums[i % count], sums[i]);
    sums.truncate(count);
    return sums;
  }

  // Each tile of a block fetches its share of the next panel, a little at every step.
  void PrefetchNextPanel(const Block& block, const Index& tile, const Index& depth) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(SourceOf(op_.getPanels()));
    if (!panels) return;
    const int64_t row_bytes = shape_.panel_width * SizeOf(shape_.dtype);
    const Index pace =
        k_.Parameter(std::min(llvm::divideCeilSigned(row_bytes, tiling_.tiles / tiling_.blocks),
                              kCacheLine / tiling_.unroll));
    const Index next =
        ((block.batch * shape_.panels) + block.panel + 1) * shape_.depth * shape_.panel_width;
    const Index steps = ((tile - block.first_tile) * shape_.depth) + depth;
    Prefetch(k_, k_.Address(k_.Buffer(panels.getArgNumber()), shape_.dtype, next),
             k_.Evaluate(k_.Multiply(steps, pace)));
  }

  // `index`, where it is known to be in [0, extent).
  Index Within(const Index& index, int64_t extent) {
    return extent == 1 ? 0 : k_.Bind(k_.Evaluate(index), 0, extent - 1);
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::PackedMatMulOp op_;
  MatMulShape shape_;
  MatMulTiling tiling_;
  int lanes_ = k_.target().Lanes(shape_.dtype);
  Dims depth_loops_;
};

}  // namespace

KernelWork EmitMatMulKernel(ElementEmitter& elements, ir::PackedMatMulOp op, int threads) {
  return MatMulKernel(elements, op, threads).Emit();
}

}  // namespace sluice::cpu
