#pragma once

#include "compiler/cpu/kernels/element_emitter.h"

namespace sluice::cpu {

// The loop for one element of a `reduce`, an `arg_reduce` or an `overlap_add`. If the position has
// lanes, each lane has a total of its own. If not, the loop itself runs on vectors where it can.
mlir::Value EmitReduction(ElementEmitter& elements, const codegen::Read& read);

}  // namespace sluice::cpu
