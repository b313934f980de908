// Kernels that loop over their result: maps, and with reductions inside them, also pooling, softmax
// and layer norm.

#include "compiler/codegen/loop_plan.h"
#include "compiler/cpu/kernels/kept_rows.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

using codegen::Linearize;

// About so many elements are computed by one task.
constexpr int64_t kTaskElements = 2048;
// Registers that one value spans. Two independent chains hide much of each other's latency.
constexpr int kRegistersPerValue = 2;

int VectorWidth(ElementEmitter& elements) {
  int widest = 0;
  for (const mlir::Value result : elements.fusion().getResults())
    widest = std::max(widest, SizeOf(ir::DTypeOf(result)));
  for (mlir::Operation& op : elements.fusion().getBody()->without_terminator()) {
    if (!ir::IsElementwise(&op) && !ir::IsReduction(&op)) continue;
    const DType dtype = ir::DTypeOf(op.getOperand(0));
    widest = std::max({widest, SizeOf(dtype), IsHalf(dtype) ? SizeOf(kF32) : 0});
  }
  return kRegistersPerValue * elements.builder().target().vector_bytes / std::max(widest, 2);
}

// The loops that compute tensors of one shape into the results, or a part of them, and their tasks.
class LoopNest {
 public:
  // `destination` gives the offset in the result of each position in the tensors.
  LoopNest(ElementEmitter& elements, mlir::ValueRange tensors,
           std::function<Index(const Position&)> destination)
      : elements_(elements),
        k_(elements.builder()),
        tensors_(tensors),
        destination_(std::move(destination)) {}

  // The result is so many rows, which no loop may run across. Unless `split_rows`, each is one
  // task.
  void Plan(Size fixed_rows, bool split_rows) {
    const codegen::LoopPlan plan = codegen::PlanLoops(k_.indices(), tensors_, fixed_rows);
    extents_ = plan.extents;
    width_ = plan.leave_lanes_to_reductions ? 1 : VectorWidth(elements_);

    const int64_t cost =
        std::max<int64_t>(LargestReduction() / Estimate(ir::TotalSize(tensors_[0])), 1);
    const int64_t per_task = std::max<int64_t>(kTaskElements / cost, 1);
    const llvm::ArrayRef<Size> extents = extents_;
    task_loops_ = std::min<size_t>(extents.size() - 1, 1);
    if (!split_rows) {
      task_loops_ = 0;
      while (!Same(Product(extents.take_front(task_loops_)), fixed_rows)) ++task_loops_;
      if (task_loops_ < extents.size()) return;
      --task_loops_;  // Each row is one element.
    }
    while (task_loops_ + 1 < extents.size() &&
           Estimate(Product(extents.drop_front(task_loops_))) > per_task)
      ++task_loops_;
    // The only row may be of any length, if that is open.
    const bool is_long =
        Estimate(extents.back()) > per_task || (task_loops_ == 0 && !extents.back().is_constant());
    if (task_loops_ + 1 == extents.size() && is_long) {
      vectors_per_chunk_ = std::max<int64_t>(per_task / width_, 1);
      chunks_ = CeilDiv(extents.back(), vectors_per_chunk_ * width_);
    }
  }

  Size tasks() const {
    return Product(llvm::ArrayRef<Size>(extents_).take_front(task_loops_)) * chunks_;
  }

  // For a nest that is the whole kernel. Where a task is a row, or each element has loops of its
  // own, the passes over that row can share their work.
  void KeepRows(std::optional<Size> rows) {
    if (rows && Same(tasks(), *rows) && Same(chunks_, 1)) {
      kept_by_task_.emplace(elements_, tasks());
    } else if (!rows && width_ == 1) {
      kept_by_element_.emplace(elements_, ir::TotalSize(tensors_[0]));
    }
  }

  void EmitTask(const Index& task) {
    if (kept_by_task_) kept_by_task_->Fill(task);
    const llvm::ArrayRef<Size> inner = llvm::ArrayRef<Size>(extents_).drop_front(task_loops_);
    if (!Same(chunks_, 1)) return EmitChunk(task);
    k_.ForEach(inner.drop_back(), [&](const Position& loops) {
      const Index row =
          (task * ir::Product(inner)) + (Linearize(loops, inner.drop_back()) * inner.back());
      ForVectors(k_, inner.back(), width_,
                 [&](const Index& column) { EmitElements(row + column); });
    });
  }

 private:
  int64_t LargestReduction() const {
    int64_t largest = 0;
    for (mlir::Operation& op : *elements_.fusion().getBody()) {
      if (ir::IsReduction(&op))
        largest = std::max(largest, Estimate(ir::TotalSize(op.getOperand(0))));
    }
    return largest;
  }

  // A piece of a long row. The length of the only row is the batch size's doing, so it is a
  // parameter.
  void EmitChunk(const Index& task) {
    const Size length = extents_.back();
    const Size whole = length / width_;
    const Index row = task_loops_ == 0 ? Index() : task / chunks_ * length;
    const Index first = (task_loops_ == 0 ? task : task % chunks_) * vectors_per_chunk_;
    const Index end = task_loops_ == 0 ? k_.Parameter(whole) : Index(whole);
    const Index last = first + vectors_per_chunk_;
    k_.For(first, k_.Min(last, end), whole, [&](const Index& vector) {
      EmitElements(row + (vector * width_) + k_.indices().Lane(width_));
    });
    const Size rest = length % width_;
    if (!rest.is_constant()) {
      const mlir::Value has_tail = And(k_, k_.Less(end, last), k_.Less(0, rest));
      k_.If(has_tail, [&] { EmitElements(row + OpenTail(k_, length, width_)); });
    } else if (rest > 0) {
      k_.If(k_.Less(end, last), [&] {
        EmitElements(row + (k_.Bind(k_.Evaluate(end), 0, whole) * width_) +
                     k_.indices().Lane(static_cast<int>(rest)));
      });
    }
  }

  void EmitElements(const Index& offset) {
    if (kept_by_element_) kept_by_element_->Fill(offset);
    const Position position = codegen::Delinearize(offset, ir::SizesOf(tensors_[0]));
    elements_.EmitResults(tensors_, position, destination_(position));
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  llvm::SmallVector<mlir::Value> tensors_;
  std::function<Index(const Position&)> destination_;

  Sizes extents_;
  int width_ = 1;
  size_t task_loops_ = 0;  // The leading loops, whose iterations are tasks.
  Size chunks_ = 1;        // The tasks that the last loop is cut into.
  int64_t vectors_per_chunk_ = 0;
  std::optional<KeptRows> kept_by_task_;
  std::optional<KeptRows> kept_by_element_;
};

// Writes `part` from `start` along an axis of the result, and gives how many tasks that takes.
Size EmitPart(ElementEmitter& elements, mlir::Value part, const Sizes& sizes, size_t axis,
              Size start, Size first_task) {
  LoopNest nest(elements, part, [&](Position position) {
    position[axis] = position[axis] + start;
    return Linearize(position, sizes);
  });
  nest.Plan(Product(std::span(sizes).first(axis)), /*split_rows=*/true);
  elements.builder().ForTasks(first_task, nest.tasks(),
                              [&](const Index& task) { nest.EmitTask(task); });
  return nest.tasks();
}

}  // namespace

KernelWork EmitMapKernel(ElementEmitter& elements) {
  ir::FusionOp fusion = elements.fusion();
  LoopNest nest(
      elements, fusion.getBody()->getTerminator()->getOperands(),
      [&](const Position& at) { return Linearize(at, ir::SizesOf(fusion.getResult(0))); });
  const std::optional<Size> rows = ir::RowsOf(fusion);
  nest.Plan(rows.value_or(1), /*split_rows=*/!rows);
  nest.KeepRows(rows);
  elements.builder().ForTasks(nest.tasks(), [&](const Index& task) { nest.EmitTask(task); });
  const bool reduces =
      llvm::any_of(*fusion.getBody(), [](mlir::Operation& op) { return ir::IsReduction(&op); });
  return {.kind = reduces ? "reduce" : "map",
          .tasks = nest.tasks(),
          .flops = ir::CountOperations(fusion)};
}

namespace {

// Each part has its own loops and its own share of the tasks.
KernelWork EmitConcatKernel(ElementEmitter& elements, ir::ConcatOp op) {
  Size start = 0;
  Size tasks = 0;
  for (const mlir::Value part : op.getParts()) {
    tasks += EmitPart(elements, part, ir::SizesOf(op), op.getAxis(), start, tasks);
    start += ir::SizesOf(part)[op.getAxis()];
  }
  return {.kind = "concat", .tasks = tasks, .flops = ir::CountOperations(elements.fusion())};
}

KernelWork EmitAppendKernel(ElementEmitter& elements, ir::AppendOp op) {
  const Size start = ir::OpenAttribute(op, op.getStartAttr().getInt())[0];
  return {.kind = "append",
          .tasks = EmitPart(elements, op.getRows(), ir::SizesOf(op), op.getAxis(), start, 0),
          .flops = ir::TotalSize(op.getRows())};
}

const bool kRegistered = RegisterKernels(EmitConcatKernel, EmitAppendKernel);

}  // namespace

}  // namespace sluice::cpu
