// The parts that each device makes its reductions from.

#pragma once

#include "compiler/codegen/element_emitter.h"
#include "compiler/codegen/loop_plan.h"

namespace sluice::codegen {

int LanesOf(const Position& position);

// One element of a `reduce` or an `overlap_add`. Terms and totals are in the accumulator's type.
class Reduction {
 public:
  Reduction(ElementEmitter& elements, const Read& read);

  Size terms() const { return Product(extents_); }
  DType accumulator() const { return wide_; }
  // The loops that suit the operand.
  LoopPlan PlanLoops() const;

  // The operand's element at a row-major offset among the reduced axes.
  mlir::Value Term(const Index& offset);
  mlir::Value Add(mlir::Value a, mlir::Value b);
  mlir::Value Identity(int lanes);
  // By halves, which is the same on every target and keeps NaN as `Combined` does.
  mlir::Value AcrossLanes(mlir::Value vector);

  // `totals` after `step` has run at each position of a nest of loops. Each step adds at most
  // `terms_per_step` terms to a total.
  KernelBuilder::Values Accumulate(
      const Sizes& extents, const KernelBuilder::Values& totals,
      llvm::function_ref<KernelBuilder::Values(const Position&, const KernelBuilder::Values&)> step,
      int64_t terms_per_step = 1);

  // The total of all the terms in order, with no loop, or with those of a plan.
  mlir::Value WrittenOut();
  mlir::Value InLoops(const LoopPlan& plan);

  // A total, as the element.
  mlir::Value Finish(mlir::Value total);

 private:
  ElementEmitter& elements_;
  KernelBuilder& k_;
  mlir::Operation* op_;
  const Read& read_;
  Combine combiner_ = Combine::kAdd;
  Sizes extents_ = InnerExtents(op_);
  DType dtype_ = ir::DTypeOf(op_->getResult(0));
  DType wide_;
};

// Whether `next` takes the place of `best`, which comes before it.
mlir::Value Displaces(KernelBuilder& k, ir::ArgReduceOp op, mlir::Value next, mlir::Value best);

// One loop over all the terms.
mlir::Value EmitArgReduce(ElementEmitter& elements, ir::ArgReduceOp op, const Read& read);

}  // namespace sluice::codegen
