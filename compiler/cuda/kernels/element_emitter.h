#pragma once

#include <optional>

#include "compiler/codegen/element_emitter.h"
#include "compiler/codegen/reductions.h"
#include "compiler/cuda/kernels/kernel_builder.h"

namespace sluice::cuda {

// The threads of a block that share one row of a kernel's result, and its reductions.
struct Team {
  Size rows = 1;
  int64_t size = 1;    // Both are powers of two.
  int64_t stride = 1;  // From one member's number in the block to the next's.
  Index row;           // A variable, or zero.
  Index member;
};

class ElementEmitter final : public codegen::ElementEmitter {
 public:
  ElementEmitter(KernelBuilder& builder, ir::FusionOp fusion)
      : codegen::ElementEmitter(builder, fusion), k_(builder) {}

  KernelBuilder& builder() const override { return k_; }

  // From now on, a reduction that has one element for each row is shared among the team. Its code
  // goes where the row is bound, so the whole block must get there.
  void Share(const Team& team) { team_ = team; }

 protected:
  mlir::Value EmitReduction(const codegen::Read& read) override;

 private:
  using Join = llvm::function_ref<Values(const Values&, const Values&)>;
  using Part = llvm::function_ref<Values(const Index&)>;

  bool IsSameForTeam(const codegen::Read& read) const;
  mlir::Value SumAsTeam(codegen::Reduction& reduction);
  mlir::Value FindAsTeam(ir::ArgReduceOp op, const codegen::Read& read);
  // Joins this member's share of the parts [0, count) to `start`, in the loops of `reduction` if
  // there is one.
  Values JoinShare(Size count, const Values& start, Part part, Join join,
                   codegen::Reduction* reduction = nullptr);
  // Every member gets the same result.
  Values JoinMembers(Values own, llvm::ArrayRef<DType> dtypes, Join join);

  KernelBuilder& k_;
  std::optional<Team> team_;
};

// The most elements that one access can take, of each of the fusion's largest tensors in memory.
int VectorWidth(ir::FusionOp fusion);

}  // namespace sluice::cuda
