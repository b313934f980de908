#pragma once

#include <functional>
#include <vector>

#include "frontend/op_def.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {

// Replaces the state by the next, given an element of each sequence, and gives the step's outputs.
using IterationStep = std::function<std::vector<Value>(std::vector<Value>& state,
                                                       const std::vector<Value>& elements)>;

// Carries `state` along the first axis of `sequences`. For each of `outputs`, which are the sizes
// of a step's first outputs, it gives them stacked; they have the element type of the state. This
// is `Scan`, which can be recorded but cannot be part of an expansion.
std::vector<Value> Iterate(const Expansion& op, std::vector<Value>& state,
                           const std::vector<Value>& sequences, const std::vector<Sizes>& outputs,
                           bool reverse, const IterationStep& step);

}  // namespace sluice::onnx
