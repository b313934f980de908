// The primitive behind a `CustomOp`. Its attribute `callee` is that op's name.

#pragma once

#include "frontend/op_def.h"
#include "ops/primitives/custom_op.h"

namespace sluice::primitive {

// False if the name is taken.
bool RegisterCallee(const std::string& name, CustomOpDefinition definition);

const OpDef& CustomCallOp();

// Runs the kernel. `result` may be over a program's buffer, which then gets the elements.
void CallKernel(const std::string& callee, std::span<const Tensor> inputs, Tensor& result);

}  // namespace sluice::primitive
