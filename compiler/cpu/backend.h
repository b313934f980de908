#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/fusion_numbering.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/machine_code.h"
#include "core/sizes/size_program_builder.h"
#include "executor/program.h"

namespace sluice::cpu {

// Object files, each under the name of the one function that it defines.
using Objects = std::map<std::string, std::string>;

// A segment whose functions are not loaded, but named.
struct NamedSegment {
  Segment segment;
  std::string step;
  std::vector<std::string> kernels;
};

// The generated code of a function that has been fused and planned: a module for each distinct
// kernel, and one for the step that calls them. The function must outlive this.
class Backend {
 public:
  Backend(mlir::func::FuncOp function, const Target& target, int threads, bool profile,
          symbolic::SizeProgramBuilder* sizes);

  // The modules as they are, or with a format, translated.
  std::string Print(std::optional<CodeFormat> format) &&;
  Segment Load() &&;
  // Adds the functions that `objects` lacks. They are named by content.
  NamedSegment Save(Objects& objects) &&;

 private:
  // Makes the modules, but for those of the kernels that `is_known`, whose work is set already.
  void Generate(llvm::function_ref<bool(size_t kernel)> is_known = nullptr);

  mlir::func::FuncOp function_;
  const Target& target_;
  int threads_;
  bool profile_;
  symbolic::SizeProgramBuilder* sizes_;  // Null unless some are open.
  codegen::FusionNumbering numbering_;
  Segment segment_;
  std::vector<Kernel> kernels_;
  mlir::OwningOpRef<mlir::ModuleOp> step_;
  bool has_loops_ = false;
};

}  // namespace sluice::cpu
