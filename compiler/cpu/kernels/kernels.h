// The kernel generators. A fusion's hero picks one, and all read their operands through the same
// `ElementEmitter`, so every kernel takes any view of its inputs.

#pragma once

#include <optional>
#include <string>

#include "compiler/cpu/kernels/element_emitter.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace sluice::cpu {

// How a kernel is called.
struct KernelWork {
  std::string kind;
  Size tasks = 1;
  Size flops;
  Sizes parameters;  // They follow the addresses of the operands and the result.
};

struct Kernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  KernelWork work;
};

Kernel EmitKernel(ir::FusionOp fusion, const Target& target, int threads);

KernelWork EmitMapKernel(ElementEmitter& elements);
// Emits nothing, and gives nothing, unless the map turns the rows of its operands into columns.
std::optional<KernelWork> EmitTransposingKernel(ElementEmitter& elements);

// Names the generator for the fusions that have such an op as their hero. Call these to initialise
// a namespace-scope constant.
bool RegisterKernel(llvm::StringRef op,
                    std::function<KernelWork(ElementEmitter&, mlir::Operation*)> emit);
template <typename... Ops>
bool RegisterKernels(KernelWork (*... emit)(ElementEmitter&, Ops)) {
  return (RegisterKernel(Ops::getOperationName(),
                         [emit](ElementEmitter& elements, mlir::Operation* op) {
                           return emit(elements, mlir::cast<Ops>(op));
                         }) &&
          ...);
}

bool SuitsDepthwiseKernel(ir::ConvolutionOp op);
// Attention reads keys where they lie if they are transposed, and have been padded to this count.
Size PaddedKeyCount(Size keys, const Target& target);

// Runs `body` on the offsets of [0, extent), in vectors of `width` and then one of what is left.
void ForVectors(KernelBuilder& k, Size extent, int width, KernelBuilder::Body body);
// The offsets of that last vector, for an open extent. Only a branch that is taken if there is one
// may ask for them.
Index OpenTail(KernelBuilder& k, Size extent, int width);

// A square of vectors, whose side is a power of two.
KernelBuilder::Values Transposed(KernelBuilder& k, KernelBuilder::Values rows);

// Of such a square of f32. Lane i has the reduction of row i.
mlir::Value ReducedAcrossLanes(KernelBuilder& k, Combine combiner, KernelBuilder::Values rows);

mlir::Value SomeLanes(KernelBuilder& k, mlir::Value vector, int first, int count);

// A tile of a contraction's sums: `rows` runs of `columns` elements.
struct SumTile {
  const KernelBuilder::Values& sums;  // The vectors of one row after another.
  int64_t rows;
  Size columns;
  llvm::function_ref<Index(const Index& row)> offset_of;
  // The rows outside this range are left out.
  Index first_row = 0;
  Index last_row = rows;
};

// Runs the epilogue on them.
void FinishTile(ElementEmitter& elements, const SumTile& tile);

// Fetches what the epilogue will read and write for runs of so many elements, at these distances
// from `offset`. A tile's runs are too short and too far apart for the processor to foresee.
void PrefetchForEpilogue(ElementEmitter& elements, const Index& offset, const Sizes& starts,
                         int64_t length);

}  // namespace sluice::cpu
