#pragma once

#include <vector>

#include "compiler/dialect/dialect.h"

namespace sluice::codegen {

// Numbers the distinct fusions of a function: a network repeats most of its layers.
class FusionNumbering {
 public:
  explicit FusionNumbering(mlir::func::FuncOp function);

  size_t NumberOf(ir::FusionOp fusion) const { return numbers_.at(fusion); }
  // One for each number.
  const std::vector<ir::FusionOp>& distinct() const { return distinct_; }

 private:
  llvm::DenseMap<mlir::Operation*, size_t> numbers_;
  std::vector<ir::FusionOp> distinct_;
};

}  // namespace sluice::codegen
