// The kernel generators. As on the CPU, a fusion's hero picks one, and all read their operands
// through an `ElementEmitter`. Each sets its own grid.

#pragma once

#include <string>
#include <vector>

#include "compiler/cuda/kernels/element_emitter.h"

namespace sluice::cuda {

// Marks a scatter whose indices are in ascending order.
inline constexpr const char* kSortedAttribute = "sluice.sorted";

// What computes one fusion. The kernels run in order, and all take the same parameters.
struct FusionKernels {
  std::string kind;
  std::vector<Kernel> kernels;
  Size flops;
};

FusionKernels EmitKernels(ir::FusionOp fusion);

// Computes tensors of the size of the results into them.
void EmitMapKernel(ElementEmitter& elements, mlir::ValueRange tensors);
// These two emit nothing, and give false, for a fusion that a plain map suits better.
bool EmitReducingKernel(ElementEmitter& elements);
bool EmitTransposingKernel(ElementEmitter& elements);

// For the fusions that have one kind of op as their hero.
struct Generator {
  const char* kind;
  std::function<void(ElementEmitter&, mlir::Operation*)> emit;
};
llvm::StringMap<Generator>& Generators();  // By the op's name.

// Call it to initialise a namespace-scope constant.
template <typename Op>
bool RegisterKernel(const char* kind, void (*emit)(ElementEmitter&, Op)) {
  const auto for_hero = [emit](ElementEmitter& elements, mlir::Operation* op) {
    emit(elements, mlir::cast<Op>(op));
  };
  return Generators().try_emplace(Op::getOperationName(), kind, for_hero).second;
}

}  // namespace sluice::cuda
