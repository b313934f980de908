// From a module of arith, math, scf and vector ops to LLVM's IR, and on to a target's code.

#pragma once

#include <memory>
#include <string>

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace mlir {
class LLVMTypeConverter;
class RewritePatternSet;
}  // namespace mlir

namespace sluice::codegen {

enum class CodeFormat : uint8_t { kLlvmIr, kAssembly, kObject };

// Loads all that generating and translating modules needs, which must be done before threads do it.
void LoadDialects(mlir::MLIRContext& context);

// The module is used up. `add_patterns` is for a device's own ops.
using AddPatterns = void (*)(const mlir::LLVMTypeConverter&, mlir::RewritePatternSet&);
std::unique_ptr<llvm::Module> ToLlvmIr(mlir::ModuleOp module, llvm::LLVMContext& context,
                                       AddPatterns add_patterns = nullptr);

// `pipeline` is in the syntax of LLVM's `opt`.
void Optimize(llvm::Module& code, llvm::TargetMachine& machine, const char* pipeline);

std::string Write(llvm::Module& code, llvm::TargetMachine& machine, CodeFormat format);

}  // namespace sluice::codegen
