#pragma once

#include "compiler/cpu/kernels/element_emitter.h"

namespace sluice::cpu {

// A kernel such as softmax makes several passes over each row. What is costly, and is needed in
// more than one of them, is computed once and kept on the stack.
class KeptRows {
 public:
  // The fusion's tensors are taken as so many equal runs of elements.
  KeptRows(ElementEmitter& elements, Size rows);

  // Emits the loops that fill the stack for a row. They must come before all else for that row.
  void Fill(const Index& row);

 private:
  // Of the operands' next row, and the results' present one.
  void PrefetchNeighbours(const Index& offset, Size length);

  ElementEmitter& elements_;
  Size rows_;
  std::vector<mlir::Value> tensors_;  // Each comes after those that it is made from.
};

}  // namespace sluice::cpu
