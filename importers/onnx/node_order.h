#pragma once

#include <vector>

#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// Puts each node after those whose outputs it reads. The standard asks that of a file, but tools
// that edit graphs often append. A node that closes a cycle gets a defect.
std::vector<NodeRecord> InDependencyOrder(std::vector<NodeRecord> nodes);

}  // namespace sluice::onnx
