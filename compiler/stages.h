#pragma once

#include <span>

#include "compiler/cpu/target.h"
#include "compiler/passes/weight_cache.h"
#include "core/device.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

struct StageContext {
  Device device;
  const cpu::Target& cpu;
  WeightCache& weights;
  Rounding rounding = Rounding::kNone;
};

// A pass over one function, under the name of what it leaves.
struct Stage {
  const char* name;
  void (*run)(mlir::func::FuncOp, const StageContext&);
};

// In the order in which they run.
std::span<const Stage> PassStages();

}  // namespace sluice
