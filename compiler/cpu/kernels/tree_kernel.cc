// Ensembles of decision trees. A task takes a block of rows through a few trees at a time, so that
// those trees stay in the cache. The leaves are combined in the order of the trees, so equal votes
// give equal totals.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/tree_walk.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

// Each holds a register.
constexpr int kWalksInFlight = 10;
constexpr int64_t kRowsPerTask = 256;

KernelWork EmitTreeKernel(ElementEmitter& elements, ir::TreeEnsembleOp op) {
  KernelBuilder& k = elements.builder();
  const DType dtype = ir::DTypeOf(op);
  const Sizes sizes = ir::SizesOf(op);
  const Size rows = sizes[0];
  const Size groups = sizes[1];
  const int64_t trees = ir::SizeAt(op.getRoots(), 1);
  const Size tasks = CeilDiv(rows, kRowsPerTask) * groups;

  k.ForTasks(tasks, [&](const Index& task) {
    const Index group = task % groups;
    const Index first_row = task / groups * kRowsPerTask;
    const auto for_rows = [&](KernelBuilder::Body body) {
      k.For(first_row, k.Min(first_row + kRowsPerTask, rows), rows, body);
    };
    const auto for_columns = [&](KernelBuilder::Body body) {
      ForVectors(k, sizes[2], k.target().Lanes(dtype), body);
    };
    const auto offset = [&](const Index& row, const Index& column) {
      return (((row * groups) + group) * sizes[2]) + column;
    };
    const auto add_trees = [&](const Index& first_tree, int count) {
      for_rows([&](const Index& row) {
        const std::vector<Index> leaves =
            codegen::EmitTreeWalks(elements, op, row, group, first_tree, count);
        for_columns([&](const Index& column) {
          mlir::Value total = elements.LoadResult(offset(row, column));
          for (const Index& leaf : leaves) {
            total = Combined(k, op.getCombiner(), dtype, total,
                             elements.Emit(op.getLeaves(), {leaf, column}));
          }
          elements.StoreResult(offset(row, column), total);
        });
      });
    };

    for_rows([&](const Index& row) {
      for_columns([&](const Index& column) {
        elements.StoreResult(offset(row, column), codegen::TotalOfNoTrees(k, op));
      });
    });
    k.For(trees / kWalksInFlight,
          [&](const Index& block) { add_trees(block * kWalksInFlight, kWalksInFlight); });
    if (const int rest = static_cast<int>(trees % kWalksInFlight)) add_trees(trees - rest, rest);
  });
  const int64_t steps = trees * static_cast<int64_t>(op.getDepth());
  return {.kind = "trees", .tasks = tasks, .flops = rows * groups * (steps + (sizes[2] * trees))};
}

const bool kRegistered = RegisterKernels(EmitTreeKernel);

}  // namespace

}  // namespace sluice::cpu
