#pragma once

#include "compiler/aot/variant.h"
#include "llvm/IR/Module.h"

namespace sluice::aot {

// Gives the address of the `support::Model`, and fills in the description's checks and weights.
llvm::Constant* WriteTables(ModelCode& model, llvm::Module& module);

}  // namespace sluice::aot
