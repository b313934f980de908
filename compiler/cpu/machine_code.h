// From a module of arith, math, scf and vector ops to machine code.

#pragma once

#include <string>

#include "compiler/cpu/target.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class Module;
}

namespace sluice::cpu {

// Loads all that generating and translating modules needs, which must be done before threads do it.
void LoadDialects(mlir::MLIRContext& context);

enum class CodeFormat : uint8_t { kLlvmIr, kAssembly, kObject };

// The module is used up. Code that calls each kernel once is not worth optimising.
std::string Translate(mlir::ModuleOp module, const Target& target, CodeFormat format,
                      bool optimize);
std::string Translate(llvm::Module& code, const Target& target, CodeFormat format, bool optimize);

}  // namespace sluice::cpu
