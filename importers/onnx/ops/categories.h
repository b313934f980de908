// The ops that the importer adds around those of `ai.onnx.ml`.

#pragma once

#include "frontend/op_def.h"

namespace sluice::onnx {

// The strings of the attribute `labels`, at the positions that a classifier gives.
const OpDef& ClassLabelOp();

// A map, from a vector of keys and one of values.
const OpDef& MapInputOp();

}  // namespace sluice::onnx
