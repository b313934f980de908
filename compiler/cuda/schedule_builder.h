#pragma once

#include <string>
#include <vector>

#include "compiler/dialect/dialect.h"
#include "core/cuda/schedule.h"
#include "core/program.h"

namespace sluice::cuda {

struct FusionCalls {
  std::string kind;
  std::vector<KernelCall> kernels;
};
using CallsOf = llvm::function_ref<const FusionCalls&(ir::FusionOp)>;

// The steps of a planned function, with its counted loops written out. It leaves the ports and the
// modules to the caller, and puts the descriptions of the steps into the segment.
Schedule BuildSchedule(mlir::func::FuncOp function, Segment& segment, CallsOf calls_of);

}  // namespace sluice::cuda
