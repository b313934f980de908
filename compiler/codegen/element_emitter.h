#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

// Emits the code for one element, or one vector of elements, of any tensor in a fusion, by
// following its operands back to memory. This is what fusing means: no intermediate tensor ever
// exists.
class ElementEmitter {
 public:
  virtual ~ElementEmitter() = default;

  virtual KernelBuilder& builder() const { return k_; }
  ir::FusionOp fusion() const { return fusion_; }

  mlir::Value Emit(const Read& read);
  mlir::Value Emit(mlir::Value tensor, Position position) {
    return Emit({tensor, std::move(position)});
  }

  // A run of a tensor's elements, in memory of the kernel's own.
  struct Copy {
    mlir::Value memory;
    Index first;
    Size count;
  };
  // From now on, elements that are sure to be in the copy are loaded, and not computed.
  void ReadFrom(mlir::Value tensor, Copy copy) { copies_[tensor] = std::move(copy); }

  // Whether a scatter's table is already where its result will be.
  bool IsInResult(mlir::Value table) const;

  // The kernel's result, in row-major order.
  mlir::Value LoadResult(const Index& offset);
  void StoreResult(const Index& offset, mlir::Value value, unsigned result = 0);

  // Computes an element of each tensor, and stores them at `offset` in the results.
  void EmitResults(mlir::ValueRange tensors, const Position& position, const Index& offset);

  // Finishes a contraction: applies the ops that follow it to `sums`, its elements at `offset`, and
  // stores what they give.
  void EmitEpilogue(const Index& offset, mlir::Value sums);
  // The elements of a tensor that follows from a contraction's `sums` at the same place.
  mlir::Value Follow(mlir::Value sums, mlir::Value tensor, const Position& position);

 protected:
  ElementEmitter(KernelBuilder& builder, ir::FusionOp fusion);

  // One element of a `reduce`, an `arg_reduce` or an `overlap_add`. If the position has lanes, each
  // lane has a total of its own.
  virtual mlir::Value EmitReduction(const Read& read) = 0;

 private:
  mlir::Value Compute(const Read& read);
  mlir::Value ComputeGather(const Read& read);
  // An operand's element, under its own guards and those of the read that needs it.
  mlir::Value EmitOperand(const Read& user, Read operand);

  KernelBuilder& k_;
  ir::FusionOp fusion_;
  // The contraction and what depends on it, with their values in the epilogue being emitted.
  llvm::DenseMap<mlir::Value, mlir::Value> epilogue_;
  llvm::DenseMap<mlir::Value, Copy> copies_;
};

}  // namespace sluice::codegen
