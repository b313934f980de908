#include "compiler/cpu/machine_code.h"

#include "compiler/cpu/odd_vectors.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace sluice::cpu {
namespace {

// Kernels arrive vectorised, unrolled and hoisted, so -O3 would triple the compile time for
// nothing.
constexpr const char* kPipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate))";

// For AVX, LLVM 22 may find late that a register's mask is constant, as when it has cut a wide load
// in two. It then takes false lanes for true, and loads them. A fence hides the mask, and is free.
void HideMasksOfLoads(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (load == nullptr || load->getIntrinsicID() != llvm::Intrinsic::masked_load) continue;
    auto* type = llvm::cast<llvm::FixedVectorType>(load->getType());
    const unsigned bits = type->getScalarSizeInBits();
    llvm::Use& mask = load->getArgOperandUse(1);
    // Narrower elements are loaded one by one.
    if (bits < 32 || llvm::isa<llvm::Constant>(mask)) continue;
    llvm::IRBuilder<> builder(load);
    llvm::Type* integers = llvm::VectorType::getInteger(type);
    llvm::Type* floats =
        type->getWithNewType(bits == 32 ? builder.getFloatTy() : builder.getDoubleTy());
    llvm::Value* hidden = builder.CreateArithmeticFence(
        builder.CreateBitCast(builder.CreateSExt(mask, integers), floats), floats);
    mask.set(builder.CreateIsNeg(builder.CreateBitCast(hidden, integers)));
  }
}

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
  if (target.is_x86() && target.vector_bytes == 32) llvm::for_each(code, HideMasksOfLoads);
  return codegen::Write(code, *machine, format);
}

}  // namespace sluice::cpu
