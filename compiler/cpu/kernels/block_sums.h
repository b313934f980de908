#pragma once

#include "compiler/cpu/kernels/element_emitter.h"

namespace sluice::cpu {

// A tile of a `block_matmul`: for each of `rows`, the first so many vectors of a panel's columns.
KernelBuilder::Values EmitBlockSums(ElementEmitter& elements, ir::BlockMatMulOp op,
                                    std::span<const Index> rows, const Index& panel,
                                    int64_t vectors);

}  // namespace sluice::cpu
