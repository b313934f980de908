// The forms in which contractions get their operands: where they lie, and in which type.

#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cuda {

using ir::WithoutReshapes;

// Matrices [b, rows, columns] where they lie in `source`. See `GemmOp` for the layout.
struct Matrices {
  mlir::Value source;
  Sizes layout;
};
// Looks through as many views as a library can do without.
Matrices Locate(mlir::Value matrices);

// Whether it is computed element by element from constants and unwritten variables.
bool IsWeight(mlir::Value tensor);
// Whether it is a weight that is computed from a narrower one, as by dequantising.
bool IsWidenedWeight(mlir::Value tensor);

// The transpose of [b, depth, columns]. If that is a weight, it is stored so, unless it is a large
// variable. A widened one is stored narrow, and computed as it is read.
mlir::Value Turned(mlir::Value matrices, ir::TensorBuilder& build);

// A cast to bf16 that comes before the tensor's views, where it can join the kernel before it.
mlir::Value Narrowed(mlir::Value tensor, ir::TensorBuilder& build);

// A rewrite in the sense of passes/patterns.h, for a half that has been widened and is narrowed.
mlir::Value UndoWidening(ir::CastOp op, ir::TensorBuilder& build);

// Has generated matmuls narrow their operands as they read them, where that saves a kernel.
void NarrowWhileReading(mlir::func::FuncOp function);

void MarkRecomputed(mlir::Value tensor);

}  // namespace sluice::cuda
