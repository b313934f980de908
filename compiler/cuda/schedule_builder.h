#pragma once

#include <string>
#include <vector>

#include "compiler/dialect/dialect.h"
#include "core/sizes/size_program_builder.h"
#include "executor/cuda/schedule.h"
#include "executor/program.h"

namespace sluice::cuda {

struct FusionCalls {
  std::string kind;
  std::vector<KernelCall> kernels;
  int64_t flops = 0;
};
using CallsOf = llvm::function_ref<const FusionCalls&(ir::FusionOp)>;

// `sizes` is for a function that has open ones.
Amount ToAmount(Size size, symbolic::SizeProgramBuilder* sizes);

// The steps of a planned function, with its counted loops written out. It leaves the ports and the
// modules to the caller, and puts the descriptions of the steps into the segment.
Schedule BuildSchedule(mlir::func::FuncOp function, Segment& segment,
                       symbolic::SizeProgramBuilder* sizes, CallsOf calls_of);

}  // namespace sluice::cuda
