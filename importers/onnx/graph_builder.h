#pragma once

#include "frontend/graph.h"
#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// Each tensor of the model becomes a node of the same name. Calls of local functions are inlined,
// and they and the bodies of control flow have the name of their node as their scope.
Graph BuildGraph(const ModelRecord& model);

}  // namespace sluice::onnx
