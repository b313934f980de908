#pragma once

#include <memory>

#include "compiler/codegen/code_cache.h"
#include "compiler/cpu/kernels/target.h"

namespace sluice::cpu {

struct LoadedCode {
  codegen::CodeKey key = {};
  std::shared_ptr<const void> function;  // It stays loaded while this is held.
};

// The function `symbol` of a module, which may be used up. Recent functions are kept by their
// content, in the process and on disk, so a kernel that was seen before, in any plan, session or
// process, is not compiled again.
LoadedCode CompileAndLoad(mlir::ModuleOp module, const char* symbol, const Target& target,
                          bool optimize);

// The function that was compiled under `key`, or null if it is no longer kept.
std::shared_ptr<const void> FindCode(const codegen::CodeKey& key, const char* symbol);

}  // namespace sluice::cpu
