// Running totals and sorting, which work in their own result, step by step.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/running_totals.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cpu {
namespace {

// Heap sort, which needs no second buffer. Comparing positions last makes it stable. If the result
// is shorter than the row, the heap holds the best so far, with the worst of those on top.
class RowSorter {
 public:
  RowSorter(ElementEmitter& elements, mlir::Operation* op, bool descending, const Index& row)
      : elements_(elements),
        k_(elements.builder()),
        input_(op->getOperand(0)),
        descending_(descending),
        row_(row),
        count_(SizesOf(op->getResult(0))[1]) {}

  void Emit() {
    k_.For(count_, [&](const Index& i) { Put(i, k_.Evaluate(i)); });
    const Size parents = count_ / 2;
    k_.For(parents,
           [&](const Index& i) { SiftDown(parents - 1 - i, Get(parents - 1 - i), count_); });
    if (!Same(count_, width_)) ScanRest();
    k_.For(count_ - 1, [&](const Index& i) {
      const Index last = count_ - 1 - i;
      const mlir::Value displaced = Get(last);
      Put(last, Get(0));
      SiftDown(0, displaced, last);
    });
  }

 private:
  // Few elements get into the heap, so most blocks are ruled out by one comparison of vectors.
  void ScanRest() {
    const auto admit = [&](const Index& column) {
      const mlir::Value position = k_.Evaluate(column);
      k_.If(Precedes(position, Get(0)), [&] { SiftDown(0, position, count_); });
    };
    const DType dtype = ir::DTypeOf(input_);
    const int block = 4 * k_.target().Lanes(kF32);
    const Size rest = width_ - count_;
    k_.For(rest / block, [&](const Index& number) {
      const Index first = (number * block) + count_;
      mlir::Value low = elements_.Emit(input_, {row_, first + k_.indices().Lane(block)});
      mlir::Value high = elements_.Emit(input_, {row_, InRow(Get(0))});
      if (descending_) std::swap(low, high);
      const mlir::Value is_better = NanWinsOr(k_, dtype, high, low, IsLess(k_, dtype, low, high));
      k_.If(InAnyLane(k_, k_.Splat(is_better, block)),
            [&] { k_.For(block, [&](const Index& i) { admit(first + i); }); });
    });
    k_.For(rest % block, [&](const Index& i) { admit(i + (rest / block * block) + count_); });
  }

  mlir::Value Get(const Index& slot) { return elements_.LoadResult((row_ * count_) + slot); }
  void Put(const Index& slot, mlir::Value position) {
    elements_.StoreResult((row_ * count_) + slot, position);
  }
  Index InRow(mlir::Value position) { return k_.Bind(position, 0, width_ - 1); }

  // Whether the element at position `a` of the row belongs before that at `b`.
  mlir::Value Precedes(mlir::Value a, mlir::Value b) {
    const mlir::Value first = elements_.Emit(input_, {row_, InRow(a)});
    const mlir::Value second = elements_.Emit(input_, {row_, InRow(b)});
    return SortsBefore(k_, ir::DTypeOf(input_), descending_, first, a, second, b);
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
          And(k_, k_.Less((hole * 2) + 1, size), Precedes(position, Get(child)));
      Put(hole, Select(k_, rises, Get(child), position));
      return std::pair(rises, Values{k_.Evaluate(child)});
    });
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  mlir::Value input_;
  bool descending_;
  const Index& row_;
  Size count_;
  Size width_ = SizesOf(input_)[1];
};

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
  elements.builder().ForTasks(
      rows, [&](const Index& row) { RowSorter(elements, op, op.getDescending(), row).Emit(); });
  return {.kind = "sort",
          .tasks = rows,
          .flops = 2 * ir::TotalSize(op) * llvm::Log2_64_Ceil(Estimate(SizesOf(op)[1]))};
}

KernelWork EmitTopKKernel(ElementEmitter& elements, ir::TopKOp op) {
  const Size rows = SizesOf(op)[0];
  elements.builder().ForTasks(
      rows, [&](const Index& row) { RowSorter(elements, op, op.getDescending(), row).Emit(); });
  return {.kind = "top_k", .tasks = rows, .flops = 4 * ir::TotalSize(op.getInput())};
}

const bool kRegistered = RegisterKernels(EmitCumulativeKernel, EmitArgSortKernel, EmitTopKKernel);

}  // namespace

}  // namespace sluice::cpu
