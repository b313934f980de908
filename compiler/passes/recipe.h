#pragma once

#include "compiler/dialect/dialect.h"
#include "compiler/passes/weight_cache.h"

namespace sluice::ir {

// A hash of how a value is computed, given those of its op's operands. A large constant is known by
// its address, and an argument by the user's node.
WeightCache::Key RecipeKeyOf(mlir::Value value,
                             llvm::function_ref<WeightCache::Key(mlir::Value)> key_of_operand);

}  // namespace sluice::ir
