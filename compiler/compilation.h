#pragma once

#include <string>
#include <string_view>

#include "compiler/cpu/backend.h"
#include "compiler/cuda/backend.h"
#include "compiler/passes/weight_cache.h"
#include "compiler/specialize/specialization.h"
#include "core/concurrency/exiting.h"
#include "core/device.h"

namespace sluice {

// One graph's way through MLIR. A context never frees what it has uniqued, so each has its own.
class Compilation {
 public:
  // `threads` will run the program, and may compile it.
  Compilation(const Specialization& graph, cpu::Target target, int threads,
              Device device = Device::kCpu, Rounding rounding = Rounding::kNone);

  // Runs the stages that are left. Returns whether it stopped early: after the one called `last`,
  // or because it `is_outdated`.
  bool RunPasses(WeightCache& weights, std::string_view last = "");

  // Whether a size has been pinned since it began. The IR then has two ways of writing that size,
  // and only a new compilation is of use.
  bool is_outdated() const { return space_ != nullptr && space_->replacements() != replacements_; }
  // After the code has been generated: nothing unless some sizes are open.
  std::optional<Program::OpenSizes> FinishSizes();

  std::string PrintIr();
  cpu::Backend GenerateCode(mlir::func::FuncOp function, bool profile = false);
  // The first so many of its arguments come from the host.
  cuda::Backend GenerateGpuCode(mlir::func::FuncOp function, size_t feeds);

  // The run, and then the derivation if there is one.
  llvm::SmallVector<mlir::func::FuncOp> functions();

 private:
  symbolic::SizeProgramBuilder* SizesFor(mlir::func::FuncOp function);

  ExitGuard exit_guard_;
  cpu::Target target_;
  int threads_;
  Device device_;
  Rounding rounding_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  size_t stages_done_ = 0;
  symbolic::SizeSpace* space_ = nullptr;  // Null unless some sizes are open.
  size_t replacements_ = 0;
  std::optional<symbolic::SizeProgramBuilder> sizes_;
  std::vector<SizeEntries> fetches_;
};

}  // namespace sluice
