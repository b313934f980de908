#include "compiler/cuda/kernels/kernels.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {

FusionKernels EmitKernels(ir::FusionOp fusion) {
  FusionKernels result;
  // `emit` gives the kind of the kernel, or null if there is nothing for it to do.
  const auto add = [&](llvm::function_ref<const char*(ElementEmitter&)> emit) {
    Kernel kernel = {.module = mlir::ModuleOp::create(mlir::UnknownLoc::get(fusion.getContext()))};
    KernelBuilder builder(*kernel.module, fusion.getNumOperands() + fusion.getNumResults(),
                          fusion.getInPlace());
    ElementEmitter elements(builder, fusion);
    const char* kind = emit(elements);
    if (kind == nullptr) return;
    result.kind = kind;
    kernel.blocks = builder.blocks();
    kernel.threads = builder.threads();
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
