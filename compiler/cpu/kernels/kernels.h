// The kernel generators. A fusion's hero picks one, and all read their operands through the same
// `ElementEmitter`, so every kernel takes any view of its inputs.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/cpu/kernels/element_emitter.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace sluice::cpu {

// How a kernel is called.
struct KernelWork {
  std::string kind;
  int64_t tasks = 1;
  int64_t flops = 0;
  std::vector<int64_t> parameters;  // They follow the addresses of the operands and the result.
};

struct Kernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  KernelWork work;
};

Kernel EmitKernel(ir::FusionOp fusion, const Target& target, int threads);

KernelWork EmitMapKernel(ElementEmitter& elements);
// Emits nothing, and gives nothing, unless the map turns the rows of its operands into columns.
std::optional<KernelWork> EmitTransposingKernel(ElementEmitter& elements);
KernelWork EmitConcatKernel(ElementEmitter& elements, ir::ConcatOp op);
KernelWork EmitMatMulKernel(ElementEmitter& elements, ir::PackedMatMulOp op, int threads);
KernelWork EmitDepthwiseKernel(ElementEmitter& elements, ir::ConvolutionOp op);
KernelWork EmitWinogradInputKernel(ElementEmitter& elements, ir::WinogradInputOp op);
KernelWork EmitWinogradGradientKernel(ElementEmitter& elements, ir::WinogradGradientOp op);
KernelWork EmitWinogradOutputKernel(ElementEmitter& elements, ir::WinogradOutputOp op);
KernelWork EmitScatterKernel(ElementEmitter& elements, ir::ScatterOp op);
KernelWork EmitLinkUpdatesKernel(ElementEmitter& elements, ir::LinkUpdatesOp op);
KernelWork EmitLinkedScatterKernel(ElementEmitter& elements, ir::LinkedScatterOp op);
KernelWork EmitCumulativeKernel(ElementEmitter& elements, ir::CumulativeOp op);
KernelWork EmitArgSortKernel(ElementEmitter& elements, ir::ArgSortOp op);

bool SuitsDepthwiseKernel(ir::ConvolutionOp op);

// Runs `body` on the offsets of [0, extent), in vectors of `width` and then one of what is left.
void ForVectors(KernelBuilder& k, int64_t extent, int width, KernelBuilder::Body body);

mlir::Value SomeLanes(KernelBuilder& k, mlir::Value vector, int first, int count);

// Runs the epilogue on a tile of a contraction's sums: `rows` runs of `columns` elements, which
// start `row_stride` apart from `offset` on. `sums` has the vectors of one row after another. The
// rows before `first_row` are left out.
void FinishTile(ElementEmitter& elements, const KernelBuilder::Values& sums, int64_t rows,
                int64_t columns, const Index& offset, int64_t row_stride,
                const Index& first_row = 0);

}  // namespace sluice::cpu
