#pragma once

#include <span>

#include "compiler/cpu/target.h"
#include "compiler/passes/weight_cache.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

// A pass over one function, under the name of what it leaves.
struct Stage {
  const char* name;
  void (*run)(mlir::func::FuncOp, const cpu::Target&, WeightCache&);
};

// In the order in which they run.
std::span<const Stage> PassStages();

}  // namespace sluice
