// A map whose operands lie across its result. A block reads a square tile along the operands' rows,
// turns it in shared memory and writes it along the result's, so that both accesses coalesce.

#include "compiler/codegen/memory.h"
#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {
namespace {

constexpr int64_t kSide = kWarpSize;
constexpr int64_t kRowsAtOnce = 8;
// One more, so that a column of the tile is spread over all the banks.
constexpr int64_t kPitch = kSide + 1;
constexpr int64_t kMinExtent = 16;

}  // namespace

bool EmitTransposingKernel(ElementEmitter& elements) {
  KernelBuilder& k = elements.builder();
  ir::FusionOp fusion = elements.fusion();
  if (fusion.getNumResults() > 1) return false;
  const mlir::Value result = ir::ResultOf(fusion);
  const codegen::LoopPlan plan = codegen::PlanLoops(k.indices(), result);
  if (!plan.contiguous_loop) return false;
  const size_t across = *plan.contiguous_loop;
  const Sizes& extents = plan.extents;
  if (std::min(Assumed(extents[across]), Assumed(extents.back())) < kMinExtent) return false;

  Sizes tiles = extents;
  tiles[across] = CeilDiv(extents[across], kSide);
  tiles.back() = CeilDiv(extents.back(), kSide);
  k.ForBlocks(Product(tiles), kSide * kRowsAtOnce, [&](const Index& block) {
    const DType dtype = ir::DTypeOf(result);
    const mlir::Value shared = k.Shared(kSide * kPitch * SizeOf(dtype));
    const Position tile = codegen::Delinearize(block, tiles);
    const Index lane = k.thread() % kSide;

    // `body` gets the offset in the result of that element of the tile, if the result has it.
    const auto at = [&](const Index& row, const Index& column, KernelBuilder::Body body) {
      k.IfWithin((tile[across] * kSide) + row, extents[across], [&](const Index& i) {
        k.IfWithin((tile.back() * kSide) + column, extents.back(), [&](const Index& j) {
          Position position = tile;
          position[across] = i;
          position.back() = j;
          body(codegen::Linearize(position, extents));
        });
      });
    };
    k.For(kSide / kRowsAtOnce, [&](const Index& step) {
      const Index column = (step * kRowsAtOnce) + (k.thread() / kSide);
      at(lane, column, [&](const Index& offset) {
        Store(k, shared, dtype, (lane * kPitch) + column,
              elements.Emit(result, codegen::Delinearize(offset, ir::SizesOf(result))));
      });
    });
    k.Barrier();
    k.For(kSide / kRowsAtOnce, [&](const Index& step) {
      const Index row = (step * kRowsAtOnce) + (k.thread() / kSide);
      at(row, lane, [&](const Index& offset) {
        elements.StoreResult(offset, Load(k, shared, dtype, (row * kPitch) + lane));
      });
    });
  });
  return true;
}

}  // namespace sluice::cuda
