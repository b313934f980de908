// A few rows times the transpose of a matrix, as a token's queries meet the keys in a cache.
// Vectors run along the depth, so both operands are read as they lie, and once from memory.

#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

// Of each row of the result.
constexpr int64_t kVectorsPerTask = 8;

KernelWork EmitDotKernel(ElementEmitter& elements, ir::TiledMatMulOp op) {
  KernelBuilder& k = elements.builder();
  const Sizes sizes = SizesOf(op);
  const Size columns = sizes[2];
  const int64_t depth = SizeAt(op.getLhs(), 2);
  const int lanes = k.target().Lanes(kF32);
  const Index lane = k.indices().Lane(lanes);

  // `column` has the lanes that are in use, from `first` on. The others repeat the last.
  const auto multiply = [&](const Index& batch, const Index& first, const Index& column,
                            bool is_tail) {
    k.For(sizes[1], [&](const Index& row) {
      const Values sums = k.For(
          depth / lanes, Values(lanes, k.Constant(0.0F, lanes)),
          [&](const Index& step, Values so_far) {
            const Index along = (step * lanes) + lane;
            const mlir::Value factor = elements.Emit(op.getLhs(), {batch, row, along});
            for (int i = 0; i < lanes; ++i) {
              const Index other =
                  is_tail ? k.Bind(k.Evaluate(k.Min(first + i, columns - 1)), 0, columns - 1)
                          : first + i;
              so_far[i] = MultiplyAdd(k, kF32, factor,
                                      elements.Emit(op.getRhs(), {batch, other, along}), so_far[i]);
            }
            return so_far;
          });
      elements.EmitEpilogue(
          (((batch * sizes[1]) + row) * columns) + column,
          SomeLanes(k, ReducedAcrossLanes(k, Combine::kAdd, sums), 0, column.lanes()));
    });
  };
  const Size whole = columns / lanes;
  const Size rest = columns % lanes;
  const Size chunks = CeilDiv(columns, kVectorsPerTask * lanes);
  k.ForTasks(sizes[0] * chunks, [&](const Index& task) {
    const Index batch = task / chunks;
    const Index start = task % chunks * kVectorsPerTask;
    if (!Same(whole, 0)) {
      k.For(start, k.Min(start + kVectorsPerTask, whole), whole, [&](const Index& vector) {
        multiply(batch, vector * lanes, (vector * lanes) + lane, /*is_tail=*/false);
      });
    }
    if (Same(rest, 0)) return;
    k.If(And(k, k.Less(whole, start + kVectorsPerTask), k.Less(0, rest)), [&] {
      const Index first = k.Bind(k.Evaluate(whole), 0, whole) * lanes;
      multiply(batch, first,
               rest.is_constant() ? first + k.indices().Lane(static_cast<int>(rest))
                                  : OpenTail(k, columns, lanes),
               /*is_tail=*/true);
    });
  });
  return {.kind = "matmul", .tasks = sizes[0] * chunks, .flops = 2 * ir::Product(sizes) * depth};
}

const bool kRegistered = RegisterKernels(EmitDotKernel);

}  // namespace
}  // namespace sluice::cpu
