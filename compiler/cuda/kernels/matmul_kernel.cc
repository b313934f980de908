// A block computes a tile of the result. It takes the depth step by step, and loads the operands of
// the next step while it multiplies those of this one. They may be any views, such as a
// convolution's windows.

#include "compiler/codegen/blocked_sum.h"
#include "compiler/cuda/kernels/kernels.h"
#include "compiler/cuda/kernels/tiles.h"
#include "compiler/cuda/kernels/tiling.h"

namespace sluice::cuda {

// So many products share a running total. The tensor cores' own rounding hides what that loses.
constexpr int64_t kBlockedProducts = 384;

namespace {

void EmitMatMulKernel(ElementEmitter& elements, ir::TiledMatMulOp op) {
  KernelBuilder& k = elements.builder();
  const Tiling tiling = Tiling::From(op.getTiling());
  const Arithmetic arithmetic = {ir::DTypeOf(op.getLhs()), op.getTf32()};
  const DType wide = arithmetic.accumulator();
  const Sizes sizes = ir::SizesOf(op);
  const Sizes tiles = {sizes[0], CeilDiv(sizes[1], tiling.rows), CeilDiv(sizes[2], tiling.columns)};
  const int64_t slice_depth = Tiling::kSliceBytes / SizeOf(arithmetic.dtype);
  const int64_t depth = slice_depth * tiling.slices;
  const Size steps = CeilDiv(ir::SizeAt(op.getLhs(), 2), depth);
  const int64_t pitch = SharedTile::PitchFor(depth, arithmetic.dtype);
  const int64_t result_pitch = ResultTile::PitchFor(tiling.columns, wide);
  const int64_t stage_rows = tiling.rows + tiling.columns;
  const int64_t stages = Same(steps, 1) || 2 * stage_rows * pitch > kMaxSharedBytes ? 1 : 2;

  k.ForBlocks(Product(tiles), tiling.threads(), [&](const Index& block) {
    k.AllowManyRegisters();
    const mlir::Value shared =
        k.Shared(std::max(stages * stage_rows * pitch, tiling.slices * tiling.rows * result_pitch));
    const Position tile = codegen::Delinearize(block, tiles);
    const std::array<Index, 2> first = {tile[1] * tiling.rows, tile[2] * tiling.columns};
    const Position warp = codegen::Delinearize(
        k.thread() / kWarpSize,
        {tiling.slices, tiling.rows / tiling.warp_rows, tiling.columns / tiling.warp_columns});
    const WarpProduct product(k, arithmetic, tiling.warp_rows, tiling.warp_columns);
    TileLoader lhs(elements, op.getLhs(), arithmetic, tiling.rows, depth);
    TileLoader rhs(elements, op.getRhs(), arithmetic, tiling.columns, depth);
    const auto stage = [&](const Index& step) {
      return SharedTile{shared, 0, pitch}.From(step % stages * stage_rows);
    };
    const auto fetch = [&](const Index& step) {
      return std::pair(lhs.Fetch(tile[0], first[0], step * depth),
                       rhs.Fetch(tile[0], first[1], step * depth));
    };
    const auto put = [&](const Index& step, const std::pair<Values, Values>& fetched) {
      lhs.Put(stage(step), fetched.first);
      rhs.Put(stage(step).From(tiling.rows), fetched.second);
      k.Barrier();
    };

    const auto advance = [&](const Position& at, const Values& before) {
      const Index& step = at[0];
      // The last step loads itself again, which is cheaper than a branch.
      std::pair<Values, Values> next;
      if (!Same(steps, 1)) next = fetch(k.Min(step + 1, steps - 1));
      const SharedTile own = stage(step).From(0, warp[0] * Tiling::kSliceBytes);
      const Values after =
          product.Add(before, own.From(warp[1] * tiling.warp_rows),
                      own.From(tiling.rows + (warp[2] * tiling.warp_columns)), slice_depth);
      if (stages == 1) k.Barrier();
      if (!Same(steps, 1)) put(step + 1, next);
      return after;
    };

    put(0, fetch(0));
    const Values sums =
        arithmetic.has_tensor_cores()
            ? k.ForEach({steps}, product.Zeros(), advance)
            : codegen::BlockedSum{wide, kBlockedProducts / slice_depth, advance}.Emit(
                  k, {steps}, product.Zeros());

    const SharedTile result = {shared, 0, result_pitch};
    product.Store(sums, wide,
                  result.From((warp[0] * tiling.rows) + (warp[1] * tiling.warp_rows),
                              warp[2] * (tiling.warp_columns * SizeOf(wide))));
    k.Barrier();
    ResultTile{
        result, wide, tiling.slices, {tiling.rows, tiling.columns}, first, {sizes[1], sizes[2]}}
        .Finish(elements,
                [&](const Index& row) { return ((tile[0] * sizes[1]) + row) * sizes[2]; });
  });
}

const bool kRegistered = RegisterKernel("matmul", EmitMatMulKernel);

}  // namespace

}  // namespace sluice::cuda
