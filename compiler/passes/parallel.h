#pragma once

#include <exception>
#include <vector>

#include "mlir/IR/Threading.h"

namespace sluice::ir {

// Calls `body` on [0, count) with the context's threads. MLIR is built without exceptions, so they
// are carried around it, and the first is thrown again here.
inline void InParallel(mlir::MLIRContext* context, size_t count,
                       llvm::function_ref<void(size_t)> body) {
  std::vector<std::exception_ptr> failures(count);
  mlir::parallelFor(context, 0, count, [&](size_t i) {
    try {
      body(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace sluice::ir
