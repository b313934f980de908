#pragma once

#include <string>

#include "mlir/IR/BuiltinOps.h"

namespace sluice::codegen {

// Bytes that are the same for two ops, in any process, just if their generic text is, without
// locations. Printing that text would cost more than all the rest of a hit in the cache.
std::string ContentOf(mlir::Operation* op);

}  // namespace sluice::codegen
