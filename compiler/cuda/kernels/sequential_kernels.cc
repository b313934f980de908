// Kernels for the ops that are defined step by step. None uses atomics, so each gives the same bits
// in every run.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/running_totals.h"
#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {
namespace {

// The thread of the first update to an element applies all the updates to it, in order.
class Scatterer {
 public:
  Scatterer(ElementEmitter& elements, ir::ScatterOp op, const Index& thread)
      : elements_(elements),
        k_(elements.builder()),
        op_(op),
        own_(thread / width_),
        column_(thread % width_) {}

  void Emit() {
    const Size rows = SizesOf(op_)[0];
    const bool is_sorted = op_->hasAttr(kSortedAttribute);
    const mlir::Value is_first = is_sorted ? StartsRun() : HasNoEarlier();
    k_.If(And(k_, is_first, IsLess(k_, kU64, IndexAt(own_), k_.Evaluate(rows))), [&] {
      const Index place = (k_.Bind(IndexAt(own_), 0, rows - 1) * width_) + column_;
      const mlir::Value first = Convert(k_, elements_.LoadResult(place), dtype_, wide_);
      const mlir::Value total = is_sorted ? ApplyRun(first) : ApplyMatching(first);
      elements_.StoreResult(place, Convert(k_, total, wide_, dtype_));
    });
  }

 private:
  mlir::Value Apply(mlir::Value total, const Index& j) {
    const mlir::Value update = elements_.Emit(op_.getUpdates(), {j, column_});
    return Combined(k_, op_.getCombiner(), wide_, total, Convert(k_, update, dtype_, wide_));
  }

  mlir::Value ApplyMatching(mlir::Value first) {
    return k_.For(own_, count_, count_, {first}, [&](const Index& j, const Values& total) {
      return k_.ReplaceIf(IsSame(j), total, [&] { return Values{Apply(total[0], j)}; });
    })[0];
  }

  mlir::Value ApplyRun(mlir::Value first) {
    return k_.DoWhile({first, k_.Evaluate(own_)}, [&](const Values& state) {
      const Index j = k_.Bind(state[1], 0, count_ - 1);
      const mlir::Value goes_on =
          And(k_, k_.Less(j + 1, count_), IsSame(k_.Min(j + 1, count_ - 1)));
      return std::pair(goes_on, Values{Apply(state[0], j), k_.Evaluate(j + 1)});
    })[0];
  }

  mlir::Value IndexAt(const Index& j) { return elements_.Emit(op_.getIndices(), {j}); }
  mlir::Value IsSame(const Index& j) { return IsEqual(k_, kI64, IndexAt(j), IndexAt(own_)); }

  mlir::Value StartsRun() {
    return Select(k_, IsSame(k_.Max(own_ - 1, 0)), k_.Less(own_, 1), k_.Constant(true));
  }

  mlir::Value HasNoEarlier() {
    return k_.For(0, own_, count_, {k_.Constant(true)}, [&](const Index& j, const Values& none) {
      return Values{Select(k_, IsSame(j), k_.Constant(false), none[0])};
    })[0];
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::ScatterOp op_;
  DType dtype_ = ir::DTypeOf(op_);
  DType wide_ = op_.getCombiner() == Combine::kAdd
                    ? codegen::RunningTotalType(Combine::kAdd, dtype_)
                    : dtype_;
  Size count_ = SizesOf(op_.getUpdates())[0];
  Size width_ = SizesOf(op_)[1];
  Index own_;
  Index column_;
};

// The table must be in the result already.
void EmitScatterKernel(ElementEmitter& elements, ir::ScatterOp op) {
  elements.builder().ForThreads(ir::TotalSize(op.getUpdates()), [&](const Index& thread) {
    Scatterer(elements, op, thread).Emit();
  });
}

void EmitCumulativeKernel(ElementEmitter& elements, ir::CumulativeOp op) {
  const Size inner = SizesOf(op)[2];
  elements.builder().ForThreads(SizesOf(op)[0] * inner, [&](const Index& thread) {
    codegen::EmitRunningTotals(elements, op, thread / inner, thread % inner);
  });
}

// An element's new place is the number of elements before it in all the runs that are merged.
void EmitMergeKernel(ElementEmitter& elements, ir::MergeRunsOp op) {
  KernelBuilder& k = elements.builder();
  const Size length = SizesOf(op)[1];
  const auto run = static_cast<int64_t>(op.getRun());
  const auto ways = static_cast<int64_t>(op.getWays());
  k.ForThreads(ir::TotalSize(op), [&](const Index& thread) {
    const Index row = thread / length;
    const auto entry = [&](const Index& slot) {
      const mlir::Value position = elements.Emit(op.getOrder(), {row, slot});
      return std::pair(elements.Emit(op.getInput(), {row, k.Bind(position, 0, length - 1)}),
                       position);
    };
    const std::pair own = entry(thread % length);
    const Index first = thread % length / (run * ways) * (run * ways);
    const Values rank = k.For(ways, {k.Evaluate(0)}, [&](const Index& way, const Values& before) {
      // A binary search of this run, whose length is a power of two.
      Index found = 0;
      for (int64_t step = run; step > 0; step /= 2) {
        const Index slot = first + (way * run) + found + (step - 1);
        const auto [key, position] = entry(k.Min(slot, length - 1));
        mlir::Value is_before = SortsBefore(k, ir::DTypeOf(op.getInput()), op.getDescending(), key,
                                            position, own.first, own.second);
        is_before = And(k, is_before, k.Hold({{slot, length}, {found, run}}));
        found =
            k.Bind(Select(k, is_before, k.Evaluate(found + step), k.Evaluate(found)), 0, 2 * run);
      }
      return Values{Combined(k, Combine::kAdd, kI64, before[0], k.Evaluate(found))};
    });
    elements.StoreResult((row * length) + first + k.Bind(rank[0], 0, length - 1), own.second);
  });
}

const bool kRegistered = RegisterKernel("scatter", EmitScatterKernel) &&
                         RegisterKernel("cumulative", EmitCumulativeKernel) &&
                         RegisterKernel("sort", EmitMergeKernel);

}  // namespace

}  // namespace sluice::cuda
