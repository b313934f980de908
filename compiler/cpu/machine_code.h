// From a module of arith, math, scf and vector ops to machine code.

#pragma once

#include <string>

#include "compiler/codegen/translation.h"
#include "compiler/cpu/kernels/target.h"

namespace sluice::cpu {

using codegen::CodeFormat;

// The module is used up. Code that calls each kernel once is not worth optimising.
std::string Translate(mlir::ModuleOp module, const Target& target, CodeFormat format,
                      bool optimize);
std::string Translate(llvm::Module& code, const Target& target, CodeFormat format, bool optimize);

}  // namespace sluice::cpu
