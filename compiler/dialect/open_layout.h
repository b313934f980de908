#pragma once

#include <vector>

#include "core/sizes/names.h"
#include "core/sizes/size_program_builder.h"
#include "mlir/IR/Operation.h"

namespace sluice::ir {

// The room that a function's open buffers must leave. Tensor i has `bytes[i]`, starts with buffer
// `firsts[i]`, and ends before buffer `ends[i]` starts. They are in order of their first buffers.
// If those two lists are empty, each tensor is a buffer.
struct OpenLayout {
  Sizes bytes;
  std::vector<int64_t> firsts;
  std::vector<int64_t> ends;

  // As attributes of the function.
  void WriteTo(mlir::Operation* function) const;
  static OpenLayout Of(mlir::Operation* function);

  // For each buffer, the entry that has the bytes from its start to the next one's.
  std::vector<int64_t> EmitDistances(symbolic::SizeProgramBuilder& sizes) const;
};

}  // namespace sluice::ir
