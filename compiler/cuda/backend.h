#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/translation.h"
#include "compiler/cuda/kernels/kernels.h"
#include "core/sizes/size_program_builder.h"
#include "executor/cuda/schedule.h"
#include "executor/program.h"

namespace sluice::cuda {

struct BackendOptions {
  // The first so many arguments come from the host. The others are on the device.
  size_t feeds = 0;
  bool fetches_results = true;  // Or else leaves them on the device.
  bool allows_tf32 = false;
  symbolic::SizeProgramBuilder* sizes = nullptr;  // For a function that has open ones.
};

// The kernels and the schedule of a function that has been fused and planned. Each method uses the
// kernels up.
class Backend {
 public:
  Backend(mlir::func::FuncOp function, const BackendOptions& options);

  // The kernels as they are, or with a format, translated.
  std::string Print(std::optional<codegen::CodeFormat> format) &&;
  // The segment has a `schedule`.
  Segment Translate() &&;

 private:
  void AddStockKernels();

  mlir::MLIRContext* context_;
  Segment segment_;
  // One for each of the schedule's modules, with its kind.
  std::vector<std::pair<std::string, Kernel>> kernels_;
};

}  // namespace sluice::cuda
