#pragma once

#include "compiler/codegen/element_emitter.h"
#include "compiler/cpu/kernels/kernel_builder.h"

namespace sluice::cpu {

class ElementEmitter final : public codegen::ElementEmitter {
 public:
  ElementEmitter(KernelBuilder& builder, ir::FusionOp fusion, int threads)
      : codegen::ElementEmitter(builder, fusion), k_(builder), threads_(threads) {}

  KernelBuilder& builder() const override { return k_; }
  int threads() const { return threads_; }  // That will share the tasks.

  // Whether the epilogue is too much code to repeat for every vector of a tile.
  bool HasLongEpilogue() const;

 protected:
  // If the position has no lanes, the loop itself runs on vectors where it can.
  mlir::Value EmitReduction(const codegen::Read& read) override;

 private:
  KernelBuilder& k_;
  int threads_;
};

}  // namespace sluice::cpu
