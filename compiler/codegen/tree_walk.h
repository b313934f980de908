#pragma once

#include <vector>

#include "compiler/codegen/element_emitter.h"

namespace sluice::codegen {

// Walks `count` trees of a group, from `first_tree` on, for one row of features, and gives the row
// of the leaves that each reaches. The walks step together and without branches, so that each hides
// the latency of the others' loads.
std::vector<Index> EmitTreeWalks(ElementEmitter& elements, ir::TreeEnsembleOp op, const Index& row,
                                 const Index& group, const Index& first_tree, int count);

// What a total is before the first tree.
mlir::Value TotalOfNoTrees(KernelBuilder& k, ir::TreeEnsembleOp op);

}  // namespace sluice::codegen
