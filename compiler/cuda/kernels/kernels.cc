#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {

llvm::StringMap<Generator>& Generators() {
  static auto* const generators = new llvm::StringMap<Generator>;
  return *generators;
}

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
  add([&](ElementEmitter& elements) -> const char* {
    if (hero != nullptr) {
      const Generator generator = Generators().lookup(hero->getName().getStringRef());
      if (!generator.emit) ir::FailOnOp(hero, "kernel on a GPU");
      generator.emit(elements, hero);
      return generator.kind;
    }
    if (EmitReducingKernel(elements)) return "reduce";
    if (EmitTransposingKernel(elements)) return "transpose";
    EmitMapKernel(elements, fusion.getBody()->getTerminator()->getOperands());
    return "map";
  });
  return result;
}

}  // namespace sluice::cuda
