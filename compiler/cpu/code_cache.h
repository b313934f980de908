#pragma once

#include <memory>

#include "compiler/cpu/target.h"
#include "mlir/IR/BuiltinOps.h"

namespace sluice::cpu {

// The address of the function `symbol` of a module, which stays loaded while the pointer is held.
// The module may be used up. Recent functions are kept by their content, in the process and on
// disk, so a kernel that was seen before, in any plan, session or process, is not compiled again.
std::shared_ptr<const void> CompileAndLoad(mlir::ModuleOp module, const char* symbol,
                                           const Target& target, bool optimize);

}  // namespace sluice::cpu
