#pragma once

#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {

// The first result of another of TensorFlow's ops, for an expansion that builds on it.
inline Value ApplyOp(std::string_view name, const std::vector<Operand>& inputs,
                     const Attributes& attributes) {
  return Apply(*FindTensorFlowOp(name)->definition, inputs, attributes);
}

}  // namespace sluice::tensorflow
