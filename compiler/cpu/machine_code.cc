#include "compiler/cpu/machine_code.h"

#include "compiler/cpu/odd_vectors.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace sluice::cpu {
namespace {

// Kernels arrive vectorised, unrolled and hoisted, so -O3 would triple the compile time for
// nothing.
constexpr const char* kPipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate))";

}  // namespace

std::string Translate(mlir::ModuleOp module, const Target& target, CodeFormat format,
                      bool optimize) {
  llvm::LLVMContext context;
  return Translate(*codegen::ToLlvmIr(module, context), target, format, optimize);
}

std::string Translate(llvm::Module& code, const Target& target, CodeFormat format, bool optimize) {
  const std::unique_ptr<llvm::TargetMachine> machine = target.CreateMachine(optimize);
  code.setTargetTriple(machine->getTargetTriple());
  code.setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : code) {
    function.setDoesNotThrow();
    if (!target.tuned_for.empty()) function.addFnAttr("tune-cpu", target.tuned_for);
  }
  if (optimize) {
    codegen::Optimize(code, *machine, kPipeline);
    llvm::for_each(code, PadOddVectors);
  }
  return codegen::Write(code, *machine, format);
}

}  // namespace sluice::cpu
