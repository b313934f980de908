#pragma once

#include "compiler/dialect/tensor_builder.h"

namespace sluice::cpu {

// Shortens the float arithmetic between one product of bytes and the next, and keeps the tensors
// between them in bytes. With a depth of 64, that arithmetic costs more than the products do.
void ShortenRequantizing(mlir::func::FuncOp function);

}  // namespace sluice::cpu
