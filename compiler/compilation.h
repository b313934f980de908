#pragma once

#include <string>
#include <string_view>

#include "compiler/stages.h"
#include "core/concurrency/exiting.h"

namespace sluice {

// One graph's way through MLIR. A context never frees what it has uniqued, so each has its own.
class Compilation {
 public:
  // `target` stands for the processor in the options.
  Compilation(const Specialization& graph, const CompileOptions& options, cpu::Target target);

  // Runs the stages that are left. Returns whether it stopped early: after the one called `last`,
  // or because it `is_outdated`.
  bool RunPasses(WeightCache& weights, std::string_view last = "");

  // Whether a size has been pinned since it began. The IR then has two ways of writing that size,
  // and only a new compilation is of use.
  bool is_outdated() const { return space_ != nullptr && space_->replacements() != replacements_; }
  // After the code has been generated: nothing unless some sizes are open.
  std::optional<Program::OpenSizes> FinishSizes();

  std::string PrintIr();
  // With every element of its constants, for sluice-opt to read. It ends the compilation.
  std::string PrintWholeIr();
  std::unique_ptr<codegen::Code> GenerateCode(mlir::func::FuncOp function);

  // The run, and then the precomputation if there is one.
  llvm::SmallVector<mlir::func::FuncOp> functions();

 private:
  ExitGuard exit_guard_;
  std::unique_ptr<codegen::Backend> backend_;
  size_t feeds_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  size_t stages_done_ = 0;
  symbolic::SizeSpace* space_ = nullptr;  // Null unless some sizes are open.
  size_t replacements_ = 0;
  std::optional<symbolic::SizeProgramBuilder> sizes_;
  std::vector<SizeEntries> fetches_;
};

}  // namespace sluice
