// All that the compiler asks of a device.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "compiler/codegen/translation.h"
#include "core/sizes/size_program_builder.h"
#include "executor/program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::codegen {

// Object files, each under the name of the one function that it defines.
using Objects = std::map<std::string, std::string>;

// A segment whose host functions, if it has any, are not loaded but named.
struct SavedSegment {
  Segment segment;
  std::string step;
  std::vector<std::string> kernels;
};

// The code of one function, which must outlive it. Each method uses it up.
class Code {
 public:
  virtual ~Code() = default;

  // The kernels as they are, or with a format, translated.
  virtual std::string Print(std::optional<CodeFormat> format) = 0;
  virtual Segment Load() = 0;
  // For a library. Adds the functions that `objects` lacks, which are named by content.
  virtual SavedSegment Save(Objects& objects) = 0;
};

struct CodeOptions {
  size_t feeds = 0;    // The first so many arguments come from the caller.
  bool is_run = true;  // Its results go to the caller, which those of a precomputation do not.
  symbolic::SizeProgramBuilder* sizes = nullptr;  // For a function that has open ones.
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Rewrites the ops that it has no kernel for.
  virtual void Lower(mlir::func::FuncOp function) const = 0;
  // Those that its kernels widen to f32 as they read weights, the narrowest first.
  virtual std::span<const DType> NarrowTypes() const = 0;
  // Settles what runs side by side, and where each result lies.
  virtual void Plan(mlir::func::FuncOp function) const = 0;
  virtual std::unique_ptr<Code> Generate(mlir::func::FuncOp function,
                                         const CodeOptions& options) const = 0;
};

}  // namespace sluice::codegen
