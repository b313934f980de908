// From a node of the file to one of a graph, which still lacks its name and its site. `inputs` are
// in the file's order, with empty values for those that are left out.

#pragma once

#include <vector>

#include "frontend/node.h"
#include "importers/onnx/records.h"

namespace sluice::onnx {

// Finds the op and gives the outputs their element types. Anything amiss becomes the node's defect.
Node BindOp(const NodeRecord& record, const std::vector<Value>& inputs, const Opsets& opsets);

// A node that only carries the record's defect.
Node Unrunnable(const NodeRecord& record, const std::vector<Value>& inputs);

}  // namespace sluice::onnx
