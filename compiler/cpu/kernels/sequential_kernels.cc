// Running totals and sorting, which work in their own result, step by step.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/reductions.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cpu {
namespace {

using ir::SizesOf;
using Values = KernelBuilder::Values;

// Heap sort, which needs no second buffer. Comparing positions last makes it stable.
class RowSorter {
 public:
  RowSorter(ElementEmitter& elements, ir::ArgSortOp op, const Index& row)
      : elements_(elements), k_(elements.builder()), op_(op), row_(row) {}

  void Emit() {
    k_.For(width_, [&](const Index& i) { Put(i, k_.Evaluate(i)); });
    const Size parents = width_ / 2;
    k_.For(parents,
           [&](const Index& i) { SiftDown(parents - 1 - i, Get(parents - 1 - i), width_); });
    k_.For(width_ - 1, [&](const Index& i) {
      const Index last = width_ - 1 - i;
      const mlir::Value displaced = Get(last);
      Put(last, Get(0));
      SiftDown(0, displaced, last);
    });
  }

 private:
  mlir::Value Get(const Index& slot) { return elements_.LoadResult((row_ * width_) + slot); }
  void Put(const Index& slot, mlir::Value position) {
    elements_.StoreResult((row_ * width_) + slot, position);
  }
  Index InRow(mlir::Value position) { return k_.Bind(position, 0, width_ - 1); }

  // Whether the element at position `a` of the row belongs before that at `b`.
  mlir::Value Precedes(mlir::Value a, mlir::Value b) {
    const mlir::Value first = elements_.Emit(op_.getInput(), {row_, InRow(a)});
    const mlir::Value second = elements_.Emit(op_.getInput(), {row_, InRow(b)});
    return SortsBefore(k_, ir::DTypeOf(op_.getInput()), op_.getDescending(), first, a, second, b);
  }

  // Places `position` at or below the slot `top` of a heap of `size` slots.
  void SiftDown(const Index& top, mlir::Value position, const Index& size) {
    k_.DoWhile({k_.Evaluate(top)}, [&](const Values& state) {
      const Index hole = InRow(state[0]);
      const Index left = k_.Min((hole * 2) + 1, size - 1);
      const Index right = k_.Min((hole * 2) + 2, size - 1);
      const Index child =
          InRow(Select(k_, Precedes(Get(left), Get(right)), k_.Evaluate(right), k_.Evaluate(left)));
      const mlir::Value rises =
          Combine(k_, "min", kBool, k_.Less((hole * 2) + 1, size), Precedes(position, Get(child)));
      Put(hole, Select(k_, rises, Get(child), position));
      return std::pair(rises, Values{k_.Evaluate(child)});
    });
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::ArgSortOp op_;
  const Index& row_;
  Size width_ = SizesOf(op_)[1];
};

}  // namespace

KernelWork EmitCumulativeKernel(ElementEmitter& elements, ir::CumulativeOp op) {
  KernelBuilder& k = elements.builder();
  const Sizes dims = SizesOf(op);
  k.ForTasks(dims[0], [&](const Index& outer) {
    ForVectors(k, dims[2], k.target().Lanes(AccumulatorType(ir::DTypeOf(op))),
               [&](const Index& inner) { codegen::EmitRunningTotals(elements, op, outer, inner); });
  });
  return {.kind = "cumulative", .tasks = dims[0], .flops = ir::TotalSize(op)};
}

KernelWork EmitArgSortKernel(ElementEmitter& elements, ir::ArgSortOp op) {
  const Size rows = SizesOf(op)[0];
  elements.builder().ForTasks(rows, [&](const Index& row) { RowSorter(elements, op, row).Emit(); });
  return {.kind = "sort",
          .tasks = rows,
          .flops = 2 * ir::TotalSize(op) * llvm::Log2_64_Ceil(Estimate(SizesOf(op)[1]))};
}

}  // namespace sluice::cpu
