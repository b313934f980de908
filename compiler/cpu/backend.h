#pragma once

#include <optional>
#include <string>
#include <vector>

#include <map>
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/machine_code.h"
#include "core/program.h"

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
// kernel, and one for the step that calls them. Each method uses the modules up.
class Backend {
 public:
  Backend(mlir::func::FuncOp function, const Target& target, int threads, bool profile);

  // The modules as they are, or with a format, translated.
  std::string Print(std::optional<CodeFormat> format) &&;
  Segment Load() &&;
  // Adds the functions that `objects` lacks. They are named by content.
  NamedSegment Save(Objects& objects) &&;

 private:
  const Target& target_;
  Segment segment_;
  std::vector<Kernel> kernels_;
  mlir::OwningOpRef<mlir::ModuleOp> step_;
  bool has_loops_ = false;
};

}  // namespace sluice::cpu
