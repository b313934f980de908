#include "compiler/cuda/kernels/kernels.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {

FusionKernels EmitKernels(ir::FusionOp fusion) {
  FusionKernels result = {.flops = ir::CountOperations(fusion)};
  for (mlir::Operation& op : *fusion.getBody()) {
    if (ir::IsContraction(&op))
      result.flops += 2 * ir::TotalSize(op.getResult(0)) * ir::SizeAt(op.getOperand(0), -1);
  }
  // `emit` gives the kind of the kernel, or null if there is nothing for it to do.
  const auto add = [&](llvm::function_ref<const char*(ElementEmitter&)> emit) {
    Kernel kernel;
    KernelBuilder builder(kernel, fusion.getContext(),
                          fusion.getNumOperands() + fusion.getNumResults(), fusion.getInPlace());
    ElementEmitter elements(builder, fusion);
    const char* kind = emit(elements);
    if (kind == nullptr) return;
    result.kind = kind;
    result.kernels.push_back(std::move(kernel));
  };
  mlir::Operation* hero = ir::HeroOf(fusion);
  if (auto scatter = mlir::dyn_cast_if_present<ir::ScatterOp>(hero)) {
    add([&](ElementEmitter& elements) -> const char* {
      if (elements.IsInResult(scatter.getInput())) return nullptr;
      EmitMapKernel(elements, scatter.getInput());
      return "map";
    });
  }
  add([&](ElementEmitter& elements) {
    return llvm::TypeSwitch<mlir::Operation*, const char*>(hero != nullptr ? hero
                                                                           : fusion.getOperation())
        .Case([&](ir::ConcatOp op) {
          EmitConcatKernel(elements, op);
          return "concat";
        })
        .Case([&](ir::ScatterOp op) {
          EmitScatterKernel(elements, op);
          return "scatter";
        })
        .Case([&](ir::CumulativeOp op) {
          EmitCumulativeKernel(elements, op);
          return "cumulative";
        })
        .Case([&](ir::MergeRunsOp op) {
          EmitMergeKernel(elements, op);
          return "sort";
        })
        .Case([&](ir::TreeEnsembleOp op) {
          EmitTreeKernel(elements, op);
          return "trees";
        })
        .Case([&](ir::TiledMatMulOp op) {
          EmitMatMulKernel(elements, op);
          return "matmul";
        })
        .Case([&](ir::AttentionOp op) {
          EmitAttentionKernel(elements, op);
          return "attention";
        })
        .Default([&](mlir::Operation*) {
          if (EmitReducingKernel(elements)) return "reduce";
          if (EmitTransposingKernel(elements)) return "transpose";
          EmitMapKernel(elements, fusion.getBody()->getTerminator()->getOperands());
          return "map";
        });
  });
  return result;
}

}  // namespace sluice::cuda
