// From a node of the file to one of a graph, which still lacks its name and its site. `inputs` are
// in the file's order, with empty values for those that are left out.

#pragma once

#include <vector>

#include "frontend/node.h"
#include "importers/onnx/recorded/recorded_ops.h"

namespace sluice::onnx {

// An op's name, after its domain and a dot unless that is the standard's own.
std::string QualifiedName(const Callee& callee);

// Finds the op and gives the outputs their element types. Anything amiss becomes the node's defect.
Node BindOp(const NodeRecord& record, const std::vector<Value>& inputs, const Opsets& opsets);

// Null if there is none.
const RecordedOp* FindRecordedOp(const NodeRecord& record, const std::vector<Value>& inputs,
                                 const Opsets& opsets);

// Throws unless the node's attributes are among an op's, and the model's opset has the op from
// `since` on. Gives that opset.
int64_t CheckedOpset(const NodeRecord& record, const Opsets& opsets, int since,
                     const std::vector<std::string>& attributes);

// Gives a classifier the labels 0, 1, 2 and so on in place of its strings, which it returns. The
// host then only picks the strings, and the classifier itself is compiled.
std::optional<Tensor> TakeStringLabels(NodeRecord& record);

// A node that only carries the record's defect.
Node Unrunnable(const NodeRecord& record, const std::vector<Value>& inputs);

}  // namespace sluice::onnx
