// From a kernel's module to PTX, which the driver compiles for whichever GPU it has.

#pragma once

#include <string>

#include "compiler/codegen/translation.h"

namespace sluice::cuda {

// It must be done before threads generate or translate kernels.
void LoadDialects(mlir::MLIRContext& context);

// The module is used up. Its assembly is PTX.
std::string Translate(mlir::ModuleOp module, codegen::CodeFormat format);

// The same, unless the PTX is in the cache of this process or on disk.
std::string PtxOf(mlir::ModuleOp module);

}  // namespace sluice::cuda
