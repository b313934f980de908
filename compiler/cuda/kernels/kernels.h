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
void EmitConcatKernel(ElementEmitter& elements, ir::ConcatOp op);
// These two emit nothing, and give false, for a fusion that a plain map suits better.
bool EmitReducingKernel(ElementEmitter& elements);
bool EmitTransposingKernel(ElementEmitter& elements);
// The table must be in the result already.
void EmitScatterKernel(ElementEmitter& elements, ir::ScatterOp op);
void EmitCumulativeKernel(ElementEmitter& elements, ir::CumulativeOp op);
void EmitMergeKernel(ElementEmitter& elements, ir::MergeRunsOp op);
void EmitTreeKernel(ElementEmitter& elements, ir::TreeEnsembleOp op);
void EmitMatMulKernel(ElementEmitter& elements, ir::TiledMatMulOp op);
void EmitAttentionKernel(ElementEmitter& elements, ir::AttentionOp op);

}  // namespace sluice::cuda
