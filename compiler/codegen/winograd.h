// The parts that each device makes the transforms of passes/winograd.h from.

#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

struct Corner {
  Index image;
  Index y;
  Index x;
};

// Of the tile of that number, among those that cover images of this size.
Corner CornerOf(const Index& number, int64_t tile, Size height, Size width);

// A constant matrix times a vector of f32.
KernelBuilder::Values Multiply(KernelBuilder& k, std::vector<std::vector<double>> matrix,
                               llvm::function_ref<mlir::Value(int64_t)> element);

}  // namespace sluice::codegen
