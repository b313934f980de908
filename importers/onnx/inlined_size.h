#pragma once

#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// Throws if the model's calls, branches and loops are recursive, nest too deep, or stand for too
// many nodes. It takes time in proportion to the file, not to those nodes.
void CheckInlinedSize(const ModelRecord& model);

}  // namespace sluice::onnx
