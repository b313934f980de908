#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/translation.h"
#include "compiler/cuda/kernels/kernels.h"
#include "core/cuda/schedule.h"
#include "core/program.h"

namespace sluice::cuda {

struct BackendOptions {
  // The first so many arguments come from the host. The others are on the device.
  size_t feeds = 0;
  bool fetches_results = true;  // Or else leaves them on the device.
  bool allows_tf32 = false;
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
  mlir::MLIRContext* context_;
  Segment segment_;
  std::vector<FusionKernels> fusions_;
  std::vector<mlir::ModuleOp> modules_;  // Of all their kernels, in order.
};

}  // namespace sluice::cuda
